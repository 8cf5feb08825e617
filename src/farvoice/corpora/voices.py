"""VOiCES: LibriSpeech played through a loudspeaker in four furnished rooms, and recorded by distant microphones."""

import re
import zlib
from collections.abc import Iterable
from pathlib import Path

from farvoice.corpora.layouts import ProtocolOptions, Sets, files_like, locate_trials
from farvoice.corpora.recordings import file_utterance, walk
from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import Utterance, by_speaker, read_keyed

_NAME = r"Lab41-SRI-VOiCES-(?:src|rm\d-\w+)-(sp\d+)-(ch\d+)-(se?g\d+)[\w-]*"
_EXAMPLE = "source-16k/test/sp0115/Lab41-SRI-VOiCES-src-sp0115-ch121720-sg0008.wav"


def _utterance(path: Path) -> Utterance:
    """The challenge's evaluation files have names that hide the speaker."""
    if match := re.fullmatch(_NAME, path.stem):
        return file_utterance(f"{match[1]}-{path.stem}", match[1], path)
    return file_utterance(path.stem, path.stem, path)


def _mixed(utterances: Iterable[Utterance]) -> list[Utterance]:
    """In a fixed order in which a speaker's first few come from many rooms, noises and microphones."""
    return sorted(utterances, key=lambda utterance: zlib.crc32(utterance.id.encode()))


def release(root: Path, protocol: ProtocolOptions) -> Sets:
    """Test speakers enrol on the clean source audio, and are tested on distant recordings of their other sentences."""
    background, sources, distant = list[Utterance](), list[Utterance](), list[Utterance]()
    sentences = {}  # the chapter and the segment that each utterance is a reading of
    for path, match in files_like(root, rf"(source-16k|speech)/(train|test)/(?:[^/]+/){{1,3}}{_NAME}", _EXAMPLE):
        utterance = _utterance(path)
        sentences[utterance.id] = match[4], match[5]
        (background if match[2] == "train" else sources if match[1] == "source-16k" else distant).append(utterance)
    if not sources or not distant:
        raise FarvoiceError(f"{root}: needs both source-16k/test and distant-16k/speech/test")
    sets, recorded = protocol.divide(_mixed(background), []), by_speaker(_mixed(distant))
    for speaker, clean in by_speaker(sources).items():
        first_chapter = [u for u in clean if sentences[u.id][0] == sentences[clean[0].id][0]]
        one_chapter = len(first_chapter) == len(clean)
        set_aside = protocol.divide([], clean)["enroll"] if one_chapter else first_chapter
        not_tested = {sentences[u.id] for u in set_aside}
        sets["enroll"] += set_aside[: protocol.enroll_utts]
        others = [u for u in recorded.get(speaker, []) if sentences[u.id] not in not_tested]
        sets["test"] += others[: protocol.test_utts or None]
    return sets


def challenge(root: Path, trials: Path) -> Sets:
    """The 2019 challenge. Each model is a speaker of its own, whose file is named in a list such as dev-enroll.lst."""
    files = {path.stem: path for path, _ in files_like(root, r"sid_(?:dev|eval)/.+", "sid_dev/sp3446/Lab41-SRI-*.wav")}
    for path in walk(root):
        if path.name.endswith("-enroll.lst"):
            listed = {model: Path(file).stem for model, (_, file) in read_keyed(path).items()}
            files |= {model: files[stem] for model, stem in listed.items() if stem in files}
    models, tests = locate_trials(trials, root, lambda name: files.get(name) or files.get(Path(name).stem))
    return {
        "enroll": [file_utterance(name, name, path) for name, path in models.items()],
        "test": [_utterance(path) for path in tests.values()],
    }
