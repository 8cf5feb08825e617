"""Which channel of a recording to listen to. One is always chosen: an average can cancel the speech."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from farvoice.errors import AudioError, FarvoiceError

_FRAME_SECONDS = 0.05
_PEAK_FRAMES = 5  # a channel's peak is the level that this many frames reach, so that a click does not count
_FAR_BELOW_DB = 45  # a channel that peaks this far below the loudest one is silent
# So is one that holds only steady hiss or hum, while another rises and falls as speech does.
_STEADY_DB, _VARYING_DB = 5, 12
_ACTIVE_DB = 25  # frames within this much of their channel's peak are compared
_SAME_SOUND = 0.4  # the least correlation between the amplitude envelopes of two channels that hear the same source


@dataclass(frozen=True)
class ChannelChoice:
    channel: int
    different: tuple[int, ...] = ()  # other channels that hold different sound, such as the far end of a call

    @property
    def remark(self) -> str:
        """What to tell the user, or "" if nothing is being missed."""
        if not self.different:
            return ""
        others = ", ".join(map(str, self.different))
        return f"only channel {self.channel} was used, and channel {others} holds different sound; see --channel"


def _frame_levels(block: np.ndarray, rate: int) -> np.ndarray:
    """In dB, frames x channels, without any constant offset."""
    size = round(_FRAME_SECONDS * rate)
    count = len(block) // size
    frames = np.ascontiguousarray(block[: count * size].T).reshape(block.shape[1], count, size)
    return 10 * np.log10(frames.var(axis=2).T + 1e-20)


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Do two channels rise and fall at different times? Each is given as frame levels in dB below its peak."""
    active = np.maximum(first, second) > -_ACTIVE_DB
    envelopes = 10 ** (np.stack([first, second])[:, active].clip(max=0) / 20)
    if not envelopes.std(axis=1).all():
        return not np.allclose(*envelopes)
    return bool(np.corrcoef(envelopes)[0, 1] < _SAME_SOUND)


def check_channel(stated: int, channels: int) -> None:
    if not isinstance(stated, int | np.integer):
        raise FarvoiceError(f"the channel must be a whole number, not {stated!r}")
    if not 0 <= stated < channels:
        known = "its only channel is 0" if channels == 1 else f"its channels are 0 to {channels - 1}"
        raise AudioError(f"has no channel {stated}; {known}")


def choose_channel(
    blocks: Iterable[np.ndarray], rate: int, stated: int | None = None, preferred: int = 0
) -> ChannelChoice:
    """The `stated` channel; else the `preferred` one if it has sound; else the first that has.

    `blocks` are the recording's samples, frames x channels. Of mono audio, only the first block is read.
    """
    measured = []
    for block in blocks:
        channels = block.shape[1]
        if stated is not None:
            check_channel(stated, channels)
            return ChannelChoice(stated)
        if channels == 1:
            return ChannelChoice(0)
        measured.append(_frame_levels(block, rate))
    levels = np.concatenate(measured)
    preferred = preferred if preferred < channels else 0
    if not len(levels):
        return ChannelChoice(preferred)
    ordered = np.sort(levels, axis=0)
    peak = ordered[-min(_PEAK_FRAMES, (len(levels) + 3) // 4)]
    swing = peak - ordered[len(levels) // 10]
    audible = peak > peak.max() - _FAR_BELOW_DB
    varying = audible & (swing > _VARYING_DB)
    has_sound = audible & (swing > _STEADY_DB) if varying.any() else audible
    chosen = preferred if has_sound[preferred] else int(has_sound.argmax())
    relative = levels - peak
    others = (int(other) for other in np.flatnonzero(varying) if other != chosen)
    return ChannelChoice(chosen, tuple(other for other in others if _differ(relative[:, chosen], relative[:, other])))
