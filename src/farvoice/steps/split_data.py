"""Split a Kaldi data directory into DATA/splitN/1 to DATA/splitN/N, keeping each speaker whole.

--per-utt true   split between any two utterances, into DATA/splitNutt
"""

from pathlib import Path

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import by_speaker, read_data_dir
from farvoice.workdir.new_data_dir import publish


def run(data: Path, count: int, *, per_utt: bool = False) -> None:
    utterances = read_data_dir(data)
    units = [[utterance] for utterance in utterances] if per_utt else list(by_speaker(utterances).values())
    if not 1 <= count <= len(units):
        raise FarvoiceError(f"{data}: cannot split {len(units)} {'utterances' if per_utt else 'speakers'} in {count}")
    for number, indices in enumerate(np.array_split(np.arange(len(units)), count), 1):
        part = [utterance for index in indices for utterance in units[index]]
        publish(data / (f"split{count}utt" if per_utt else f"split{count}") / str(number), part)
