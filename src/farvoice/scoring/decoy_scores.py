"""From the scores that a speaker's mixtures give to decoys, the score that impostors on the same channel reach."""

from dataclasses import dataclass

import numpy as np

from farvoice.scoring.metrics import NO_SPEECH


@dataclass(frozen=True)
class DecoyWeights:
    """The level starts at the decoys' score. It moves by shares of the gap from there to the original speech's score.

    docs/strangers.md says how the weights were fitted.
    """

    far: float  # of the two speeds that leave the least of the voice; the other two have the rest
    in_quiet: float  # the share of the gap that impostors gain on a quiet channel
    in_noise: float  # the further share in strong noise, which another speed distorts
    pauses: float  # of the amount by which the pauses, which hold any music and echoes, outscore
    pauses_from: float = 0.0  # the decoys plus this share of the gap
    growth: float = 0.0  # a positive level grows by this share of its square

    def level(
        self, far: np.ndarray, near: np.ndarray, pauses: np.ndarray, original: np.ndarray, noisiness: float
    ) -> np.ndarray:
        """A score is NO_SPEECH where there were no frames. Without any decoy, the level is the original's score."""
        near = np.where(near > NO_SPEECH, near, np.where(far > NO_SPEECH, far, original))
        decoys = near + self.far * np.where(far > NO_SPEECH, far - near, 0)
        gap = np.maximum(0, original - decoys)
        from_pauses = self.pauses * np.maximum(0, pauses - decoys - self.pauses_from * gap)
        level = decoys + (self.in_quiet + self.in_noise * noisiness) * gap + from_pauses
        return level + self.growth * np.maximum(0, level) ** 2
