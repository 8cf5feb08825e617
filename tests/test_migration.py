"""Model directories of format 1, as commit 3e7289a wrote them (see format1/make.py), open whole."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import replace_array

from farvoice import DamagedModelError, Recogniser
from farvoice.embeddings.base import Embedding
from farvoice.names import canonical
from farvoice.store.directory import ModelDir

KINDS = ["robust", "robust-calibrated", "baseline", "room-ubm", "hybrid", "combined-pdcmn", "array"]


@pytest.fixture
def old(tmp_path):
    with tarfile.open(Path(__file__).parent / "format1/models.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (tmp_path / member.name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / member.name).write_bytes(archive.extractfile(member).read())
    return tmp_path


def identify(old, kind):
    clip = soundfile.read(old / "clip.flac")[0]
    samples = np.column_stack([clip, np.roll(clip, 2)]) if kind == "array" else clip
    return Recogniser(old / kind).identify((samples, 16000), area="door" if kind == "combined-pdcmn" else "")


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", KINDS)
def test_scores_and_thresholds_are_the_releases_before_and_after_a_change(kind, old, corpus):
    answers, expected = json.loads((old / "answers.json").read_text())[kind], {}
    for name, score in answers["scores"].items():
        expected[canonical(name)] = max(score, expected.get(canonical(name), -np.inf))
    recogniser, before = Recogniser(old / kind), contents(old / kind)

    def check():
        found = identify(old, kind)
        assert dict(found.ranking) == pytest.approx(expected, abs=2e-4, rel=1e-4)
        assert found.area == answers["area"] and recogniser.speakers() == sorted(expected)
        assert recogniser.threshold(1, 3.0) == pytest.approx(answers["threshold"])

    check()
    assert contents(old / kind) == before
    recogniser.enroll("new", *(corpus / "audio/enroll/talker04").iterdir())
    recogniser.remove("new")
    assert json.loads((old / kind / "model.json").read_text())["format"] == 2
    check()


def test_another_toolkits_embeddings_score_as_they_did(old):
    answers = json.loads((old / "answers.json").read_text())["embeddings"]
    scores = (
        ModelDir(old / "embeddings")
        .gallery(list(answers["scores"]))
        .score([[Embedding(np.float32(answers["test"]), 1, 5)]])
    )
    np.testing.assert_allclose(scores.raw[0, 0], list(answers["scores"].values()), atol=1e-5)


def test_both_spellings_of_a_stored_name_are_one_speaker(old):
    recogniser, clip = Recogniser(old / "robust"), old / "clip.flac"
    for composed, decomposed in (("Jos\u00e9", "Jose\u0301"), ("Zo\u00eb", "Zoe\u0308")):
        score = dict(recogniser.identify(clip).ranking)[composed]
        assert recogniser.verify(composed, clip).score == pytest.approx(score, abs=1e-4)
        assert recogniser.verify(decomposed, clip) == recogniser.verify(composed, clip)
        recogniser.remove(composed)
    recogniser.remove("Unknown")  # no longer a name that can be given
    assert recogniser.speakers() == ["live", "talker01", "talker02"]
    assert len(list((old / "robust/speakers").iterdir())) == 3


def test_damage_is_found_without_checksums(old):
    recogniser, clip = Recogniser(old / "robust"), old / "clip.flac"
    store = ModelDir(old / "robust")
    [cut], [reshaped], [zeroed] = map(store.files_of, ("talker01", "talker02", "Unknown"))
    cut.write_bytes(cut.read_bytes()[:-30])
    replace_array(reshaped, "0.npy", lambda vector: vector[:5])
    replace_array(zeroed, "1.npy", np.zeros_like)
    found = recogniser.identify(clip, false_alarm=None)
    assert found.speaker == "live" and len(found.ranking) == 3
    for name in ("talker01", "talker02", "Unknown"):
        assert f"'{name}' is damaged" in " ".join(found.remarks)
        with pytest.raises(DamagedModelError):
            recogniser.verify(name, clip)
        recogniser.remove(name)

    for number in range(8):
        copy = shutil.copytree(old / "robust-calibrated", old / f"copy{number}")
        replace_array(copy / "model.npz", f"{number}.npy", lambda array: array.ravel()[:1].repeat(7))
        with pytest.raises(DamagedModelError):
            Recogniser(copy).identify(clip)
    (old / "hybrid/calibration.npz").unlink()
    with pytest.raises(DamagedModelError, match=r"calibration\.npz: is missing"):
        identify(old, "hybrid")
