"""Check, before any training, that the speakers of ENROLL can be modelled against the background in TRAIN."""

from pathlib import Path
from statistics import median_high

from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import by_speaker, read_data_dir
from farvoice.settings import STREAM_SETTINGS, Settings, read_streams
from farvoice.store.directory import check_name
from farvoice.systems.frontend import FrontEnd
from farvoice.vad.energy import EnergyDetector

SETTINGS = STREAM_SETTINGS


def run(settings: Settings, enroll: Path, train: Path) -> None:
    front_end, sets = FrontEnd(read_streams(settings), EnergyDetector()), [read_data_dir(enroll), read_data_dir(train)]
    for speaker in by_speaker(sets[0]):
        check_name(speaker)
    ours, theirs = (median_high(int(u.tables.get("reco2rate", front_end.rate)) for u in own) for own in sets)
    if front_end.is_narrow(ours) and theirs > ours:
        raise FarvoiceError(
            f"most enrolment speech is at {ours} Hz and the background at {theirs} Hz, so everyone enrolled would "
            f"sound alike; give --sample-frequency {ours}"
        )
