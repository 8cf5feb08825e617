import numpy as np
import pytest
from helpers import rooms_arguments, script

from farvoice.audio.files import write_audio
from farvoice.corpora import toy
from farvoice.corpora.recordings import file_utterance
from farvoice.kaldi.datadir import write_data_dir


def pytest_addoption(parser):
    parser.addoption("--fuzz", type=int, default=400, help="mutated files tried on each parser")
    parser.addoption("--install", action="store_true", help="also test installation, which downloads packages")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def speech():
    """Some seconds of toy speech at 16 kHz, on the 16-bit grid."""
    return np.round(toy.speak(toy.prompts(0)[0], toy.lexicon(0), 0) * 32768) / np.float32(32768)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Part of the toy corpus: as data directories, and under audio/ as a folder for each speaker."""
    root, units = tmp_path_factory.mktemp("corpus"), toy.lexicon(0)
    for name, (speakers, takes) in {"background": (8, 6), "enroll": (4, 8), "test": (4, 6)}.items():
        utterances = []
        for prompt in toy.prompts(0):
            if prompt.set == name and int(prompt.speaker[-2:]) <= speakers and int(prompt.id[-2:]) <= takes:
                path = root / "audio" / name / prompt.speaker / f"{prompt.id.partition('-')[2]}.wav"
                path.parent.mkdir(parents=True, exist_ok=True)
                write_audio(path, toy.speak(prompt, units, 0), toy.RATE)
                utterances.append(file_utterance(prompt.id, prompt.speaker, path, " ".join(prompt.words)))
        write_data_dir(root / name, utterances)
    (root / "lexicon.txt").write_text("".join(f"{word} {' '.join(parts)}\n" for word, parts in units.items()))
    (root / "rooms.tsv").write_text("room\trt60\twidth\tdepth\theight\noffice\t0.4\t4\t5\t2.7\n")
    return root


@pytest.fixture(scope="session")
def rooms_run(corpus, tmp_path_factory):
    """A finished run. Tests must not change it."""
    work = tmp_path_factory.mktemp("rooms")
    script("run.sh", *rooms_arguments(corpus, work))
    return work


@pytest.fixture(scope="session")
def robust_run(corpus, tmp_path_factory):
    """A finished run with enough background to calibrate, and with one tested speaker not enrolled."""
    work = tmp_path_factory.mktemp("robust")
    units, rng = toy.lexicon(0), np.random.default_rng(0)
    for speaker in (f"other{number:02d}" for number in range(1, 37)):
        (work / "others" / speaker).mkdir(parents=True)
        for take in range(3):
            prompt = toy.Prompt("background", f"{speaker}-{take}", speaker, rng.choice(sorted(units), 5).tolist())
            write_audio(work / "others" / speaker / f"{take}.wav", toy.speak(prompt, units, 0), toy.RATE)
    script("utils/subset_data_dir.sh", "--speakers", 3, corpus / "enroll", work / "three")
    data = ["--background", work / "others", "--enroll", work / "three", "--test", corpus / "test"]
    script("run.sh", *data, "--test-rooms", corpus / "rooms.tsv", "--work", work, "--nj", 1)
    return work
