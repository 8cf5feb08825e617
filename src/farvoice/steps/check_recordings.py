"""Check, before any training, that the data directories DATA fit the room in AREAS: their channels and their areas."""

from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.kaldi.utterances import describe
from farvoice.workdir.area_layout import read_layout
from farvoice.workdir.audio_dirs import read_audio_dir


def run(areas: Path, *data: Path) -> None:
    layout = read_layout(areas)
    for directory in data:
        utterances = read_audio_dir(directory)
        counts = [int(utterance.tables.get("reco2channels", 1)) for utterance in utterances]
        for utterance, count in zip(utterances, counts, strict=True):
            if layout.mics is not None and count not in (1, len(layout.mics)):
                raise FarvoiceError(
                    f"{describe(utterance)}: has {count} channels, and the array has {len(layout.mics)} microphones"
                )
            if layout.mics is not None and count != counts[0]:
                raise FarvoiceError(
                    f"{describe(utterance)}: has {count} channels, and {utterances[0].id} has {counts[0]}"
                )
            if (area := utterance.tables.get("utt2area")) and area not in layout.areas:
                raise FarvoiceError(f"{describe(utterance)}: its area {area} has no calibration speech")
