"""Long recordings of several talkers: a Kaldi data directory, or a folder of audio files."""

from dataclasses import dataclass
from pathlib import Path

from farvoice.audio.files import EXTENSIONS
from farvoice.corpora.recordings import walk
from farvoice.errors import FarvoiceError, some
from farvoice.kaldi.datadir import read_keyed
from farvoice.kaldi.rttm import Turn, read_rttm, recording_name, rttm_field
from farvoice.kaldi.wavscp import anchor, name_entry
from farvoice.names import canonical


@dataclass(frozen=True)
class Meeting:
    id: str
    audio: str  # its value in wav.scp
    speakers: int | None  # how many people speak, if that is known
    reference: list[Turn] | None


def _audio(directory: Path, files: list[Path]) -> dict[str, str]:
    if (directory / "wav.scp").is_file():
        return {canonical(key): anchor(entry) for key, (_, entry) in read_keyed(directory / "wav.scp").items()}
    entries: dict[str, str] = {}
    for file in (file for file in files if file.suffix.lower() in EXTENSIONS):
        if (key := rttm_field(recording_name(file.name))) in entries:
            raise FarvoiceError(f"{file}: there is another recording called '{key}'; rename one")
        entries[key] = name_entry(file)
    return entries


def _speaker_counts(path: Path) -> dict[str, int]:
    counts = {}
    for key, (line, count) in read_keyed(path).items() if path.is_file() else ():
        if not count.isdecimal() or not int(count):
            raise FarvoiceError(f"{path}:{line}: '{count}' is not a number of speakers")
        counts[canonical(key)] = int(count)
    return counts


def _references(files: list[Path], recordings: dict[str, str]) -> dict[str, list[Turn]]:
    """An RTTM of one recording that has an audio file's name is that file's, whatever the recording is called in it."""
    references: dict[str, list[Turn]] = {}
    for file in (file for file in files if file.name == "rttm" or file.suffix.lower() == ".rttm"):
        found, name = read_rttm(file), rttm_field(recording_name(file.name))
        if name in recordings and len(found) <= 1 and not found.keys() & recordings.keys():
            found = {name: next(iter(found.values()), [])}
        if found and not found.keys() & recordings.keys():
            raise FarvoiceError(f"{file}: is about {some(found)}, but the recordings are {some(recordings)}")
        for key, turns in found.items():
            if references.setdefault(key, turns) != turns:
                raise FarvoiceError(f"{file}: another RTTM has different turns for '{key}'; keep one of them")
    return references


def read_meetings(directory: Path) -> list[Meeting]:
    """The references are in files called rttm or *.rttm, and the numbers of talkers in reco2num_spk, as in Kaldi."""
    if not directory.is_dir():
        raise FarvoiceError(f"{directory}: is not a directory of recordings")
    files = sorted(directory.iterdir()) if (directory / "wav.scp").is_file() else list(walk(directory))
    files = [file for file in files if not file.name.startswith(".")]
    if not (audio := _audio(directory, files)):
        raise FarvoiceError(f"{directory}: has no recordings, in a wav.scp or as audio files")
    counts, references = _speaker_counts(directory / "reco2num_spk"), _references(files, audio)
    return [Meeting(key, audio[key], counts.get(key), references.get(key)) for key in sorted(audio)]
