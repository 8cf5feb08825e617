"""Which channel of a stream to hear. A stream cannot be read ahead, so the choice is made again as it goes."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from farvoice.audio.channels import choose_channel

_BLOCKS_A_SECOND, _BLOCKS_JUDGED = 10, 20


class ChannelFollower:
    """Stays on a channel until that has been silent for two seconds while another has sound.

    The choice is made at fixed places in the stream, so the size of the chunks changes nothing.
    """

    def __init__(self, rate: int, channels: int, first_choice: int) -> None:
        self._rate, self._channel = rate, first_choice
        self._held = np.empty((0, channels), np.float32)
        self._recent: deque[np.ndarray] = deque(maxlen=_BLOCKS_JUDGED)
        self.remark = ""  # the first sign that something is being missed on another channel

    def feed(self, chunk: np.ndarray) -> Iterator[np.ndarray]:
        """From samples (frames, channels), the chosen channel of each block that they complete: (frames, 1)."""
        samples, size = np.concatenate([self._held, chunk]), self._rate // _BLOCKS_A_SECOND
        whole = len(samples) - len(samples) % size
        self._held = samples[whole:].copy()
        for block in samples[:whole].reshape(-1, size, samples.shape[1]):
            self._recent.append(block.copy())
            choice = choose_channel([np.concatenate(self._recent)], self._rate, preferred=self._channel)
            self._channel = choice.channel
            if len(self._recent) == _BLOCKS_JUDGED:
                self.remark = self.remark or choice.remark
            yield block[:, self._channel, None]

    def finish(self) -> np.ndarray:
        """The samples that did not fill a block."""
        return self._held[:, self._channel, None]
