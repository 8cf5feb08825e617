"""Speech detection by Silero's network, which gives a probability for every 32 ms."""

from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from farvoice.models.onnx_runtime import OnnxGraph
from farvoice.vad.detector import Detector, Signal
from farvoice.vad.flags import stretches, widened

RATE, STEP, CONTEXT = 16000, 512, 64  # each step takes STEP new samples, and the CONTEXT before them
STEP_SECONDS = STEP / RATE
STATE_SHAPE = (2, 1, 128)
_WINDOW = np.hanning(257)[:-1].astype(np.float32)
_BLOCK = 512  # steps that are run at once, which bounds memory
_LOUD = 0.1  # whole utterances are scaled until their loud steps have this amplitude, so that gain changes nothing
# Over minutes of a noisy room the network's state drifts, until it misses clear speech. So it starts afresh this often.
_PART_SECONDS = 10.0
_LOUD_IN_PARTS = 0.5  # distant talkers are found more often at a higher level
_STREAM_PART, _STREAM_LEAD_IN = 200, 100  # the same for a stream, in steps
_LOUDEST_IN_STREAM, _QUIETEST = 0.6, 1e-4  # amplitudes: what the loudest step is brought to, and from at least
_STREAM_SHARE = 0.75  # of the threshold: a stream, whose gain cannot look ahead, gives lower probabilities
_SURE = 0.5  # a stretch of a long recording is speech only if its probability reaches this within a second


def _spectra(steps: np.ndarray) -> np.ndarray:
    """The network's first layer, which is a short-time Fourier transform: (steps, 4 windows x 129 magnitudes)."""
    padded = np.pad(steps, ((0, 0), (0, CONTEXT)), "reflect")
    windows = sliding_window_view(padded, len(_WINDOW), 1)[:, :: len(_WINDOW) // 2]
    # With a norm, NumPy stays in single precision, which is several times faster.
    return np.abs(np.fft.rfft(windows * _WINDOW, norm="forward")).reshape(len(steps), -1) * len(_WINDOW)


class Probabilities:
    """Carries the network's state from chunk to chunk of 16 kHz samples."""

    def __init__(self, detector: "SileroDetector") -> None:
        self._detector, self._state = detector, np.zeros(STATE_SHAPE, np.float32)
        self._held = np.zeros(CONTEXT, np.float32)

    def feed(self, samples: np.ndarray) -> np.ndarray:
        """The probability of speech in each step that these samples complete."""
        samples = np.concatenate([self._held, samples], dtype=np.float32)
        count = (len(samples) - CONTEXT) // STEP
        self._held = samples[count * STEP :].copy()
        if not count:
            return np.empty(0, np.float32)
        steps = sliding_window_view(samples, CONTEXT + STEP)[::STEP]
        block = _BLOCK if self._detector.takes_sequences else 1
        return np.concatenate([self._run(steps[first : first + block]) for first in range(0, count, block)])

    def _run(self, steps: np.ndarray) -> np.ndarray:
        if self._detector.takes_sequences:
            probabilities, self._state = self._detector.graph.run(_spectra(steps), self._state)
        else:
            probabilities, self._state = self._detector.graph.run(steps, self._state, np.array(RATE))
        return probabilities.ravel()


class _Restarting:
    """The probabilities of a stream at 16 kHz, in parts. Each begins afresh on the end of the part before.

    A part's gain follows its loudest step so far, so that quiet and loud microphones give the same answers.
    """

    def __init__(self, detector: "SileroDetector") -> None:
        self._detector, self._held = detector, np.empty(0, np.float32)
        self._part = np.empty((0, STEP), np.float32)  # its steps so far
        self._probabilities, self._loudest = Probabilities(detector), _QUIETEST

    def _run(self, steps: np.ndarray) -> np.ndarray:
        loudest = np.maximum.accumulate(np.maximum(steps.std(1), self._loudest))
        self._loudest, self._part = loudest[-1], np.concatenate([self._part, steps])
        return self._probabilities.feed((steps * (_LOUDEST_IN_STREAM / loudest[:, None])).ravel())

    def feed(self, samples: np.ndarray) -> np.ndarray:
        samples, found = np.concatenate([self._held, samples]), [np.empty(0, np.float32)]
        whole = len(samples) - len(samples) % STEP
        steps, self._held = samples[:whole].reshape(-1, STEP), samples[whole:].copy()
        while len(steps):
            if len(self._part) == _STREAM_PART:
                lead_in, self._part = self._part[-_STREAM_LEAD_IN:], self._part[:0]
                self._probabilities = Probabilities(self._detector)
                self._loudest = max(lead_in.std(1).max(), _QUIETEST)
                self._run(lead_in)
            room = _STREAM_PART - len(self._part)
            found.append(self._run(steps[:room]))
            steps = steps[room:]
        return np.concatenate(found)


class _Stream:
    def __init__(self, detector: "SileroDetector", rate: int) -> None:
        self._probabilities, self._threshold = _Restarting(detector), _STREAM_SHARE * detector.threshold
        self._resampler = soxr.ResampleStream(rate, RATE, 1)
        self._steps_per_answer = rate // 100 / rate / STEP_SECONDS
        self._steps = self._answers = 0

    def feed(self, samples: np.ndarray) -> np.ndarray:
        resampled = self._resampler.resample_chunk(np.ascontiguousarray(samples, np.float32))
        is_speech, first = self._probabilities.feed(resampled) > self._threshold, self._steps
        self._steps += len(is_speech)
        # Each answer is that of the step in which its samples end.
        ends = np.arange(self._answers + 1, self._steps / self._steps_per_answer + 1) * self._steps_per_answer
        steps = ends[ends < self._steps].astype(int)
        self._answers += len(steps)
        return is_speech[steps - first]


@dataclass(frozen=True)
class SileroDetector(Detector):
    TAG = "silero"

    graph: OnnxGraph
    takes_sequences: bool = False  # the graph is ours, for many steps at once; otherwise it is the makers'
    threshold: float = 0.3  # on the probability of speech
    # A speaker network loses more by missing faint speech than by hearing some noise, so it is given more than counts.
    faint_threshold: float = 0.15
    padding: float = 0.25  # seconds kept on each side of faint speech
    shortest_pause: float = 0.5  # seconds; a shorter gap between the padded stretches is kept too
    least_speech: float = 0.5  # seconds; if less is found, the models are given the whole utterance

    def probabilities(self, samples: np.ndarray, rate: int, loud: float = _LOUD) -> np.ndarray:
        """One for each STEP_SECONDS of a whole utterance."""
        samples = samples if rate == RATE else soxr.resample(samples, rate, RATE)
        steps = np.pad(samples, (0, -len(samples) % STEP)).reshape(-1, STEP)
        power = np.sort(np.einsum("ij,ij->i", steps, steps)) / STEP
        if not power.any():
            return np.zeros(len(steps), np.float32)
        power = power[power > 0]
        steps *= loud / np.sqrt(power[len(power) * 95 // 100])
        return Probabilities(self).feed(steps.ravel())

    def detect(self, signal: Signal, check_speech: bool) -> tuple[np.ndarray, float]:
        """Speech that is too faint to be found can still be ranked, so some frames are voiced even then."""
        probabilities = self.probabilities(signal.samples, signal.rate)
        centres = (np.arange(len(signal.log_energy)) + 1) * signal.frame_seconds
        steps = np.minimum((centres / STEP_SECONDS).astype(int), len(probabilities) - 1)
        found, faint = ((probabilities[steps] > t) & signal.sounding for t in (self.threshold, self.faint_threshold))
        seconds = int(np.count_nonzero(found)) * signal.frame_seconds
        if np.count_nonzero(faint) * signal.frame_seconds < self.least_speech:
            return signal.sounding, seconds
        voiced = widened(faint, round(self.padding / signal.frame_seconds))
        for start, end in stretches(~voiced):
            voiced[start:end] = (end - start) * signal.frame_seconds < self.shortest_pause
        return voiced & signal.sounding, seconds

    def find_speech(self, samples: np.ndarray, rate: int) -> np.ndarray:
        hop, found = rate // 100, []
        steps = samples[: len(samples) // hop * hop].reshape(-1, hop)
        for part in np.array_split(steps, max(1, round(len(samples) / rate / _PART_SECONDS))):
            probabilities = self.probabilities(part.ravel(), rate, _LOUD_IN_PARTS)
            ends = (np.arange(len(part)) + 1) * hop / rate
            found.append(probabilities[np.minimum((ends / STEP_SECONDS).astype(int), len(probabilities) - 1)])
        probabilities = np.concatenate(found)
        is_speech = probabilities > self.threshold
        for start, end in stretches(is_speech):
            is_speech[start:end] = probabilities[max(0, start - 100) : end + 100].max() > _SURE
        return is_speech

    def voiced(self, signal: Signal) -> np.ndarray:
        return self.detect(signal, check_speech=False)[0]

    def stream(self, rate: int) -> _Stream:
        return _Stream(self, rate)
