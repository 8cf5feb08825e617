"""Published corpora, from their own layouts to background, enrolment and test sets with no speaker in two roles."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from farvoice.audio.files import EXTENSIONS
from farvoice.corpora.recordings import file_utterance, walk
from farvoice.errors import FarvoiceError, some
from farvoice.files import read_lines
from farvoice.kaldi.datadir import Utterance, by_speaker, read_keyed
from farvoice.kaldi.ids import without_extension
from farvoice.kaldi.trials import read_trials
from farvoice.options import Options, option

Sets = dict[str, list[Utterance]]


@dataclass(frozen=True)
class ProtocolOptions(Options):
    """How a corpus is divided. The defaults are paper 3's."""

    background_utts: int = option(5, "utterances of each background speaker; 0 for all", 0)
    enroll_utts: int = option(15, "utterances that enrol each target", 1)
    test_utts: int = option(30, "test utterances of each target; 0 for all that remain", 0)

    def divide(self, others: Iterable[Utterance], targets: Iterable[Utterance]) -> Sets:
        sets: Sets = {"background": [], "enroll": [], "test": []}
        for spoken in by_speaker(others).values():
            sets["background"] += spoken[: self.background_utts or None]
        for spoken in by_speaker(targets).values():
            enrolled = min(self.enroll_utts, (len(spoken) + 1) // 2)
            sets["enroll"] += spoken[:enrolled]
            sets["test"] += spoken[enrolled:][: self.test_utts or None]
        return sets


def files_like(root: Path, pattern: str, example: str) -> Iterator[tuple[Path, re.Match]]:
    """The audio files whose path ends in `pattern` and one extension."""
    found = False
    for path in walk(root.absolute()):
        match = re.search(rf"/{pattern}\.\w+$", path.as_posix(), re.IGNORECASE)
        if match and path.suffix.lower() in EXTENSIONS:
            found = True
            yield path, match
    if not found:
        raise FarvoiceError(f"{root}: found no audio laid out like {example}; are all its archives unpacked?")


def aishell(root: Path, protocol: ProtocolOptions) -> Sets:
    """The train speakers are the background, and the dev and test speakers the targets."""
    files = list(files_like(root, r"(train|dev|test)/(S\d+)/(\w+)", "wav/train/S0002/BAC009S0002W0122.wav"))
    transcript = files[0][0].parents[3] / "transcript" / "aishell_transcript_v0.8.txt"
    texts = {key: text for _, line in read_lines(transcript) for key, text in [[*line.split(None, 1), ""][:2]]}
    parts: dict[bool, list[Utterance]] = {True: [], False: []}
    for path, match in files:
        if text := texts.get(match[3]):
            parts[match[1] == "train"].append(file_utterance(match[3], match[2], path, text))
    if untranscribed := [match[3] for _, match in files if not texts.get(match[3])]:
        print(f"left out {len(untranscribed)} recordings that have no transcript: {some(untranscribed)}")
    return protocol.divide(parts[True], parts[False])


def _thchs_text(audio: Path) -> str | None:
    """The first line of the .trn beside the audio. Outside data/, that line is the path of the real one."""
    path = audio.with_name(f"{audio.name}.trn")
    if not path.exists():
        return None
    line = next((line for _, line in read_lines(path)), "")
    return read_lines(path.parent / line)[0][1] if line.endswith(".trn") else line


def thchs30(root: Path, protocol: ProtocolOptions) -> Sets:
    """The test speakers are the targets. Ids that share a target's number may be the same person, and are left out."""
    parts: dict[bool, list[Utterance]] = {True: [], False: []}
    for path, match in files_like(root, r"(train|dev|test)/([A-D])(\d+)_(\d+)", "train/A11_0.wav"):
        speaker = f"{match[2]}{int(match[3]):02d}"
        parts[match[1] == "test"].append(
            file_utterance(f"{speaker}-{int(match[4]):03d}", speaker, path, _thchs_text(path))
        )
    numbers = {utterance.speaker[1:] for utterance in parts[True]}
    return protocol.divide([u for u in parts[False] if u.speaker[1:] not in numbers], parts[True])


def librispeech(root: Path, protocol: ProtocolOptions) -> Sets:
    """The train-* parts are the background. A target with several chapters enrols on one and is tested on the rest."""
    texts: dict[Path, dict[str, tuple[int, str]]] = {}
    parts: dict[bool, list[Utterance]] = {True: [], False: []}
    for path, match in files_like(root, r"([^/]+)/(\d+)/(\d+)/(\2-\3-\d+)", "dev-clean/84/121123/84-121123-0000.flac"):
        transcript = path.with_name(f"{match[2]}-{match[3]}.trans.txt")
        if transcript not in texts:
            texts[transcript] = read_keyed(transcript) if transcript.exists() else {}
        text = texts[transcript].get(match[4], (0, None))[1]
        parts[match[1].startswith("train")].append(file_utterance(match[4], match[2], path, text))
    sets = protocol.divide(parts[True] if parts[False] else [], [])
    for spoken in by_speaker(parts[False] or parts[True]).values():
        first = [u for u in spoken if u.id.split("-")[1] == spoken[0].id.split("-")[1]]
        halves = protocol.divide([], spoken)
        sets["enroll"] += first[: protocol.enroll_utts] if spoken[len(first) :] else halves["enroll"]
        sets["test"] += spoken[len(first) :][: protocol.test_utts or None] or halves["test"]
    return sets


def timit(root: Path, targets: int) -> Sets:
    """Paper 2: the first speakers of TRAIN, eight sentences (24 s) to enrol and the last two SX (6 s) to test."""
    utterances: dict[tuple[bool, str, str], list[Utterance]] = {}
    for path, match in files_like(root, r"(train|test)/(dr\d)/([fm]\w{4})/(s[aix]\d+)", "TRAIN/DR1/FCJF0/SA1.WAV"):
        speaker, prompt = match[3].upper(), path.with_suffix(".TXT" if path.suffix.isupper() else ".txt")
        text = read_lines(prompt)[0][1].split(None, 2)[-1] if prompt.exists() else None
        spoken = utterances.setdefault((match[1].lower() == "test", match[2].lower(), speaker), [])
        spoken.append(file_utterance(f"{speaker}-{match[4].upper()}", speaker, path, text))
    ordered = [sorted(spoken, key=lambda utterance: utterance.id) for _, spoken in sorted(utterances.items())]
    return {
        "background": [utterance for spoken in ordered[targets:] for utterance in spoken],
        "enroll": [utterance for spoken in ordered[:targets] for utterance in spoken[:-2]],
        "test": [utterance for spoken in ordered[:targets] for utterance in spoken[-2:]],
    }


def locate_trials(trials: Path, root: Path, find: Callable[[str], Path | None]) -> list[dict[str, Path]]:
    """The file of each model in a trial list, and that of each test."""
    pairs, sides = read_trials(trials), []
    for names, index in ((pairs.models, pairs.model_index), (pairs.tests, pairs.test_index)):
        sides.append(files := dict[str, Path]())
        for number, name in enumerate(names):
            if (path := find(name)) is None:
                raise FarvoiceError(f"{trials}:{pairs.lines[(index == number).argmax()]}: {name} is not under {root}")
            files[name] = path
    return sides


def voxceleb(root: Path, trials: Path, background_utts: int) -> Sets:
    """Ids are the paths that the trial list uses. Each file on its enrolment side is a speaker of its own.

    The lists say .wav also for VoxCeleb2's m4a files. Where a clip is there as both, the WAV is used.
    """
    files = {m[1]: path for path, m in files_like(root, r"(id\d+/[^/]+/\d+)", "id10001/1zcIwhmdeo4/00001.wav")}
    models, tests = locate_trials(trials, root, lambda name: files.get(without_extension(name)))

    def speaker_of(name: str) -> str:
        return name.partition("/")[0]

    tested = set(map(speaker_of, [*models, *tests]))
    untested = (name for name in files if speaker_of(name) not in tested)
    others = [file_utterance(f"{name}.wav", speaker_of(name), files[name]) for name in untested]
    # In order of clip number, a speaker's first utterances come from different videos, and so from several sessions.
    spread = by_speaker(sorted(others, key=lambda utterance: utterance.id.rpartition("/")[2]))
    return {
        "background": [utterance for spoken in spread.values() for utterance in spoken[: background_utts or None]],
        "enroll": [file_utterance(name, name, path) for name, path in models.items()],
        "test": [file_utterance(name, speaker_of(name), path) for name, path in tests.items()],
    }
