"""A fixed signal that is somewhat like speech. What a network makes of it identifies the network.

Stored fingerprints depend on it, so it must never change.
"""

import numpy as np

_SECONDS = 4.1
_FORMANTS = [(500, 220, 2.3), (1500, 550, 1.7), (2600, 300, 1.1), (3600, 150, 0.7)]  # centre, swing and its rate; Hz


def probe_signal(rate: int) -> np.ndarray:
    """Syllables of a gliding pitch under moving formants, over faint noise."""
    time = np.arange(round(_SECONDS * rate)) / rate

    def wave(hertz: float) -> np.ndarray:
        return np.sin(2 * np.pi * hertz * time)

    pitch = 130 + 25 * wave(0.9) + 8 * wave(3.7)
    phase = 2 * np.pi * np.cumsum(pitch) / rate
    formants = [centre + swing * wave(speed) for centre, swing, speed in _FORMANTS]
    voice = np.zeros(len(time))
    for harmonic in range(1, 25):
        gain = sum(1 / (1 + ((harmonic * pitch - formant) / 110) ** 2) for formant in formants)
        voice += gain / harmonic * np.sin(harmonic * phase)
    noise = np.random.RandomState(0).standard_normal(len(time))  # the one generator that NumPy promises not to change
    syllables = 0.5 + wave(3.1)
    return (0.2 * voice * syllables.clip(0, 1) + noise * (0.001 - 0.02 * syllables.clip(max=0))).astype(np.float32)
