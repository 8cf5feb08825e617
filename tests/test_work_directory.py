"""What a work directory holds: who may read it, and what is left of earlier runs and earlier releases."""

import json
import os
import shutil
import stat

import pytest
from helpers import farvoice, read_results, read_scores, refusal, rooms_arguments, script

from farvoice import __version__
from farvoice.recipe.config import with_preset
from farvoice.settings import read_streams


@pytest.fixture(autouse=True)
def permissive_umask():
    earlier = os.umask(0o022)
    yield
    os.umask(earlier)


def files(work):
    return [path for path in work.rglob("*") if path.is_file()]


def readable_by_others(work):
    def is_open(path):
        return all(stat.S_IMODE(part.stat().st_mode) & 0o044 for part in (path, *path.parents) if work in part.parents)

    return {path for path in files(work) if is_open(path) and path.name != "stamp.json"}


def test_only_the_report_is_open_to_others_and_a_users_directories_keep_their_modes(corpus, tmp_path):
    mine = tmp_path / "data/rooms/feats/enroll"
    mine.mkdir(parents=True)
    script("run.sh", *rooms_arguments(corpus, ".", "--write-audio", "true"), cwd=tmp_path)
    assert list(tmp_path.rglob("*.wav")) and stat.S_IMODE(mine.stat().st_mode) == 0o755
    assert {path.relative_to(tmp_path).parts[:2] for path in readable_by_others(tmp_path)} == {("exp", "report")}
    script("run.sh", *rooms_arguments(corpus, ".", "--private", "false", "--stop-stage", 2), cwd=tmp_path)
    assert mine / "feats.1.ark" in readable_by_others(tmp_path)


def test_a_rerun_leaves_nothing_of_a_speaker_who_was_taken_out(corpus, tmp_path):
    speech, work = shutil.copytree(corpus / "audio", tmp_path / "speech"), tmp_path / "work"
    shutil.copy(corpus / "rooms.tsv", speech)
    shutil.copytree(speech / "test", speech / "dropped")
    script("run.sh", *rooms_arguments(speech, work, "--test", speech / "dropped", "--snr", 10, "--stop-stage", 6))
    feats = work / "data/rooms/feats/enroll"
    (feats / ".partial").mkdir()
    shutil.copy(feats / "feats.1.ark", feats / ".partial")
    (feats / "log/features.9.log").write_text("talker04, in a run with more jobs")
    for edited in (feats / "utt2spk", work / "exp/rooms/ubm/passes.tsv"):
        edited.write_text(edited.read_text() + "\n")
    (work / "exp/scores/baseline/dropped/asis/mine.txt").write_text("mine")

    for name in ("enroll", "test"):
        shutil.rmtree(speech / name / "talker04")
    script("run.sh", *rooms_arguments(speech, work, "--stop-stage", 0))
    assert "removed outdated outputs" in script("run.sh", *rooms_arguments(speech, work)).stderr
    assert [path for path in files(work) if b"talker04" in path.read_bytes()] == []
    assert [path.name for path in files(work) if "dropped" in path.parts or "snr" in str(path)] == ["mine.txt"]
    assert len(list(work.glob("exp/models/baseline/speakers/*.npz"))) == 3
    assert list(work.glob("exp/rooms/ubm/passes.tsv.edited-*"))


def test_results_that_are_still_true_are_kept(corpus, tmp_path):
    arguments = rooms_arguments(corpus, tmp_path, "--test-rooms", "", "--stop-stage", 6)
    script("run.sh", *arguments, "--test", corpus / "enroll")
    assert "removed" not in script("run.sh", *arguments).stderr
    assert (tmp_path / "exp/scores/baseline/enroll/asis/scores").exists()


def test_an_earlier_releases_directory_is_brought_up_to_date(corpus, tmp_path):
    arguments, models = rooms_arguments(corpus, tmp_path, "--private", "false"), tmp_path / "exp/models"
    script("run.sh", *arguments, "--stop-stage", 6)
    farvoice("remove", models / "baseline", "talker02")
    farvoice("remove", models / "room-ubm@office", "talker02")
    for path in tmp_path.rglob("stamp.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"farvoice": "0.1.0", "key": "of that release"}))

    arguments = rooms_arguments(corpus, tmp_path, "--test-rooms", "")
    assert "made by farvoice 0.1.0" in (error := refusal("run.sh", *arguments, "--stage", 6)) and "--stage 0" in error
    assert readable_by_others(tmp_path) == set()
    script("run.sh", *arguments)
    earlier = {p.parent for p in tmp_path.rglob("stamp.json") if json.loads(p.read_text())["farvoice"] != __version__}
    assert earlier == {models / "baseline", models / "room-ubm@office"}
    assert not list(tmp_path.glob("exp/scores/*/test/office")) and not (models / "multi-room@office").exists()
    for model in earlier:
        assert farvoice("list", model).stdout.count("talker") == 3


def test_scores_given_to_fuse_get_a_row(corpus, rooms_run, tmp_path):
    theirs = shutil.copytree(
        rooms_run / "exp/scores/baseline", tmp_path / "kaldi", ignore=shutil.ignore_patterns("*.json")
    )
    shutil.copytree(theirs, tmp_path / "elsewhere/robust")
    arguments = ["--enroll", corpus / "enroll", "--test", corpus / "test", "--work", tmp_path / "work", "--nj", 1]
    for _ in range(2):
        script("run.sh", *arguments, "--fuse", theirs, "--fuse", tmp_path / "elsewhere/robust")
        results = read_results(tmp_path / "work")
        assert {key[0] for key in results} == {"robust", "kaldi", "robust-2", "fusion"}
    assert results["kaldi", "test", "asis", "eer"] == read_results(rooms_run)["baseline", "test", "asis", "eer"]
    assert read_scores(tmp_path / "work/exp/scores/kaldi/test/asis/scores") == read_scores(theirs / "test/asis/scores")


def test_a_front_end_replaces_the_presets_streams_or_joins_them(tmp_path):
    (tmp_path / "mine.conf").write_text("--num-ceps=9\n")
    preset, mine = read_streams(with_preset({})), (tmp_path / "mine.conf",)
    [stream] = read_streams(with_preset({"front_end": mine}))
    assert stream.cepstra.num_ceps == 9
    assert read_streams(with_preset({"add_front_end": mine})) == [*preset, stream]
