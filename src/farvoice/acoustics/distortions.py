"""What equipment does to speech, drawn at random: filters, overload, codecs and automatic processing."""

import io
from collections.abc import Callable

import numpy as np
import scipy
import soundfile
import soxr

_RATE = 16000  # the distortions are made at this rate
# FFmpeg's encoder, a container that takes it, a sample rate, and the bit rates that it is used at.
_CODECS = (
    ("libmp3lame", "mp3", 16000, (16000, 24000, 32000)),
    ("libmp3lame", "mp3", 8000, (8000, 16000)),
    ("libopus", "ogg", 16000, (6000, 8000)),
    ("libopus", "ogg", 16000, (10000, 16000)),
    ("aac", "adts", 16000, (10000, 16000, 24000)),
    ("mp2", "mp2", 16000, (16000, 24000, 32000)),
    ("g723_1", "g723_1", 8000, (6300,)),
)

Distortion = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def _band_pass(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    edges = rng.uniform(100, 500), rng.uniform(2800, 5000)
    sections = scipy.signal.butter(rng.integers(2, 9), edges, "bandpass", fs=_RATE, output="sos")
    return scipy.signal.sosfilt(sections, samples)


def _high_pass(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sections = scipy.signal.butter(rng.integers(2, 9), rng.uniform(200, 800), "highpass", fs=_RATE, output="sos")
    return scipy.signal.sosfilt(sections, samples)


def _lower_rate(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    rate = rng.choice((6000, 8000, 8000, 11025))
    return soxr.resample(soxr.resample(samples, _RATE, rate), rate, _RATE)


def _hard_clipping(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.clip(samples / 2 ** rng.uniform(-1.3, 1.3), -1, 1)


def _soft_clipping(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.tanh(samples / 2 ** rng.uniform(-1.3, 1.3))


def through_codec(codec: str, container: str, rate: int, bit_rate: int, samples: np.ndarray) -> np.ndarray:
    """Mono samples at 16 kHz, encoded at `rate` by one of FFmpeg's encoders and decoded again."""
    import av  # which takes a tenth of a second to load

    file, scaled = io.BytesIO(), soxr.resample(0.8 * samples / np.abs(samples).max(), _RATE, rate)
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate, layout="mono", bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        frame = av.AudioFrame.from_ndarray(scaled.astype(np.float32)[None], "flt", "mono")
        frame.rate = rate
        output.mux([*stream.encode(frame), *stream.encode(None)])
    with av.open(io.BytesIO(file.getvalue()), "r", container.replace("adts", "aac")) as source:
        frames = list(source.decode(audio=0))
    decoded = np.concatenate([frame.to_ndarray()[0] for frame in frames]).astype(np.float32)
    return soxr.resample(decoded, frames[0].rate, _RATE)


def _codec(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    codec, container, rate, bit_rates = _CODECS[rng.integers(len(_CODECS))]
    return through_codec(codec, container, rate, int(rng.choice(bit_rates)), samples)


def _gsm(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    file, scaled = io.BytesIO(), soxr.resample(0.8 * samples / np.abs(samples).max(), _RATE, 8000)
    soundfile.write(file, scaled, 8000, "GSM610", format="WAV")
    return soxr.resample(soundfile.read(io.BytesIO(file.getvalue()), len(scaled))[0], 8000, _RATE)


def _noise_suppression(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Spectral subtraction, in which each frequency's quieter frames stand for the noise."""
    spectra = scipy.signal.stft(samples, nperseg=512)[2]
    power = np.abs(spectra) ** 2 + 1e-20
    gains = np.maximum(1 - rng.uniform(1, 6) * np.quantile(power, 0.4, 1, keepdims=True) / power, 0.01)
    return scipy.signal.istft(spectra * np.sqrt(gains), nperseg=512)[1]


def _gain_control(samples: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    power = scipy.signal.lfilter([0.003], [1, -0.997], np.square(samples)) + 1e-3
    return samples / power ** rng.uniform(0.25, 0.45)


KINDS: dict[str, tuple[Distortion, ...]] = {
    "filter": (_band_pass, _band_pass, _high_pass, _lower_rate),
    "overload": (_hard_clipping, _soft_clipping),
    "codec": (*[_codec] * len(_CODECS), _gsm),
    "processing": (_noise_suppression, _gain_control),
}


def distort(kind: str, samples: np.ndarray, rate: int, rng: np.random.Generator) -> np.ndarray:
    """Mono samples through a random distortion of one of the KINDS. They keep their length and level."""
    if not (level := samples.std()):
        return samples
    distortion = KINDS[kind][rng.integers(len(KINDS[kind]))]
    signal = np.resize(samples / level, max(len(samples), rate))  # a codec needs several of its frames
    heard = soxr.resample(distortion(soxr.resample(signal, rate, _RATE), rng), _RATE, rate)
    heard = np.resize(heard[(len(signal) - len(samples)) // 2 :], len(samples))
    return (heard * level / (heard.std() or 1)).astype(np.float32)
