"""Speech detection by energy, relative to the utterance's own level, so that gain changes nothing."""

import math
from dataclasses import dataclass, field

import numpy as np

from farvoice.options import Options, option
from farvoice.vad.detector import SILENT, Detector, Signal
from farvoice.vad.flags import widened

NEPERS_PER_DB = math.log(10) / 10
_NOISY = 35.0  # dB: quiet frames any nearer to the loud ones are noise, not weak speech
_CLEAR_ABOVE_QUIET, _CLEAR_BELOW_LOUD = 12.0, 32.0  # dB: the bounds of clear speech, which room tone does not reach


@dataclass(frozen=True)
class VadOptions(Options):
    """Speech detection."""

    vad: str = option("energy", "by energy, or by paper 3's background HMM", choices=("energy", "hmm", "none"))
    vad_range: float = option(30.0, "energy VAD: speech is within this many dB of the loud frames", 1, 200)
    vad_margin: float = option(3.0, "energy VAD: and, in noise, this many dB above the quiet frames", 0, 100)
    vad_tail: float = option(
        0.0, "energy VAD: drop echoes this many dB below the last 30 frames' peak; 0 keeps them", 0
    )
    vad_reach: float = option(
        0.0,
        "energy VAD: drop room tone, and all that is further than so many seconds from clear speech; 0 keeps it",
        0,
        10,
    )


@dataclass(frozen=True)
class EnergyDetector(Detector):
    TAG = "energy"

    options: VadOptions = field(default_factory=VadOptions)

    def voiced(self, signal: Signal) -> np.ndarray:
        """Loud and quiet are the 99th and 10th percentiles of the frames that are not silent."""
        options, log_energy, sounding = self.options, signal.log_energy, signal.sounding
        levels = log_energy[sounding]
        if options.vad == "none" or not len(levels):
            return sounding
        levels.sort()
        loud, quiet = levels.item(len(levels) * 99 // 100), levels.item(len(levels) // 10)
        threshold = loud - options.vad_range * NEPERS_PER_DB
        if options.vad_reach or loud - quiet < _NOISY * NEPERS_PER_DB:
            threshold = max(threshold, quiet + options.vad_margin * NEPERS_PER_DB)
        if options.vad_tail:
            recent = np.lib.stride_tricks.sliding_window_view(np.r_[np.full(30, SILENT), log_energy], 31).max(1)
            threshold = np.maximum(threshold, recent - options.vad_tail * NEPERS_PER_DB)
        voiced = log_energy > threshold
        if options.vad_reach:
            above_noise = min(quiet + _CLEAR_ABOVE_QUIET * NEPERS_PER_DB, (quiet + loud) / 2)
            clear = log_energy > max(above_noise, loud - _CLEAR_BELOW_LOUD * NEPERS_PER_DB)
            voiced &= widened(clear, round(options.vad_reach / signal.frame_seconds))
        return voiced
