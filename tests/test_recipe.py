"""The recipe through run.sh: its outputs, its stages, and what it redoes."""

import os
import shutil

import numpy as np
import pytest
import soundfile
from helpers import (
    ROOT,
    all_scores,
    assert_same_scores,
    kaldi,
    made_at,
    needs_kaldi,
    read_results,
    read_scores,
    refusal,
    remade,
    rooms_arguments,
    script,
    write_files,
)

from farvoice.kaldi.ark import ArkReader
from farvoice.kaldi.dubm import read_dubm, write_dubm
from farvoice.models.estimate import map_update
from farvoice.recipe.steps import step_names


def test_rooms_experiment_recognises_the_toy_voices(rooms_run):
    results = read_results(rooms_run)
    for system in ("baseline", "multi-room", "room-ubm"):
        assert len(read_scores(rooms_run / f"exp/scores/{system}/test/office/scores")) == 4 * 24
        assert results[system, "test", "mean", "id_error"] == results[system, "test", "office", "id_error"] < 25
        assert results[system, "test", "asis", "accuracy"] == 100 - results[system, "test", "asis", "id_error"]
        assert results[system, "test", "asis", "eer"] < 20
    assert not list(rooms_run.glob("data/**/*.wav"))
    assert (rooms_run / "exp/rooms/ubm/log/acc.1.1.log").read_text().startswith("# ")


def test_stage_by_stage_gives_the_same_scores(corpus, rooms_run, tmp_path):
    for stage in range(8):
        script("run.sh", *rooms_arguments(corpus, tmp_path, "--stage", stage, "--stop-stage", stage))
        assert (tmp_path / "exp/scores").exists() == (stage >= 6)
    assert all_scores(tmp_path) == all_scores(rooms_run)
    assert (tmp_path / "exp/report/results.tsv").read_text() == (rooms_run / "exp/report/results.tsv").read_text()


@pytest.mark.parametrize("jobs", [3, 7])
def test_any_number_of_jobs_and_reversed_lists_give_the_same_scores(jobs, corpus, rooms_run, tmp_path):
    for name in ("enroll", "test"):
        lists = {file: (corpus / name / file).read_text().splitlines()[::-1] for file in ("wav.scp", "utt2spk")}
        write_files(tmp_path / name, **{file: "\r\n".join(lines) for file, lines in lists.items()})
    shutil.copy(corpus / "rooms.tsv", tmp_path)
    script("run.sh", *rooms_arguments(tmp_path, tmp_path / "work", "--nj", jobs, "--stop-stage", 6))
    assert_same_scores(all_scores(tmp_path / "work"), all_scores(rooms_run))


def test_a_change_redoes_exactly_what_depends_on_it(corpus, tmp_path):
    sources, work = tmp_path / "corpus", tmp_path / "work"
    shutil.copytree(corpus / "audio", sources)
    shutil.copy(corpus / "rooms.tsv", sources)
    front_end = shutil.copy(ROOT / "conf/mfcc.conf", tmp_path)

    def rerun(*more):
        before = made_at(work)
        script("run.sh", *rooms_arguments(sources, work, "--front-end", front_end, "--stop-stage", 6, *more))
        return remade(work, before)

    assert rerun()
    assert not rerun() and not rerun("--nj", 2)
    assert {name.split("/")[1] for name in rerun("--stage", 6)} == {"scores"}

    os.utime(sources / "test/talker01/test01.wav", (1, 1))
    changed = rerun()
    assert "data/rooms/feats/test/test/office" in changed and all(
        "/test" in name for name in changed - {"data/rooms/overlap"}
    )

    changed = rerun("--relevance", 8)
    assert "exp/rooms/baseline/speakers" in changed
    assert not any(name.startswith("data") or name.endswith("/ubm") for name in changed)

    with open(front_end, "a") as file:
        file.write("--low-freq=100\n")
    before = made_at(work)
    arguments = rooms_arguments(sources, work, "--front-end", front_end, "--relevance", 8, "--stage", 6)
    assert "redo stage 2" in refusal("run.sh", *arguments)
    assert not remade(work, before)


def test_a_late_stage_without_earlier_ones_names_the_stage(corpus, tmp_path):
    script("run.sh", *rooms_arguments(corpus, tmp_path, "--stop-stage", 2))
    assert "redo stage 4" in refusal("run.sh", *rooms_arguments(corpus, tmp_path, "--stage", 5))
    (tmp_path / "data/rooms/feats/enroll/feats.1.ark").unlink()
    assert "redo stage 2" in refusal("run.sh", *rooms_arguments(corpus, tmp_path, "--stage", 4))


def test_a_users_files_are_never_lost(corpus, tmp_path):
    arguments = rooms_arguments(corpus, tmp_path, "--stop-stage", 4)
    ubm = write_files(tmp_path / "exp/rooms/ubm", **{"final.dubm": "mine", "notes.txt": "mine"})
    assert "did not write it" in refusal("run.sh", *arguments)
    (ubm / "final.dubm").rename(ubm / "old.dubm")
    script("run.sh", *arguments)
    (ubm / "passes.tsv").write_text("mine")
    script("run.sh", *arguments, "--stage", 0)
    assert [path.read_text() for path in (ubm / "notes.txt", ubm / "old.dubm", *ubm.glob("passes.tsv.edited*"))] == [
        "mine"
    ] * 3
    assert "would replace the run" in refusal("run.sh", "--work", tmp_path)


def test_bad_input_leaves_earlier_results_whole(corpus, tmp_path):
    script("run.sh", *rooms_arguments(corpus, tmp_path))
    before = made_at(tmp_path)
    (tmp_path / "cut.wav").write_bytes((corpus / "audio/test/talker01/test01.wav").read_bytes()[:5000])
    bad = write_files(tmp_path / "bad/enroll", wav_scp=f"u1 {tmp_path}/cut.wav", utt2spk="u1 s")
    (tmp_path / "trials").write_text("talker01 talker01-test01 target\ntalker01 nobody nontarget\n")
    for more, message in [
        (["--enroll", bad], "utterance u1"),
        (["--trials", tmp_path / "trials"], "trials:2: 'nobody'"),
        (["--num-gaus", 3], "did you mean --num-gauss"),
        (["--num-gauss", 10**6], "at most 16384"),
        (["--test", corpus / "audio/test"], "two --test sets"),
        (["--site", corpus / "background"], "--site is for the robust experiment"),
        (["--test", tmp_path / "nowhere"], "no such file"),
    ]:
        assert message in refusal("run.sh", *rooms_arguments(corpus, tmp_path, *more))
    assert not remade(tmp_path, before)


def test_awkward_names_silence_and_short_files(corpus, tmp_path):
    """From a folder and a table, with relative paths, in another directory and the C locale."""
    shutil.copytree(corpus / "audio/enroll", tmp_path / "my people")
    (tmp_path / "my people/talker01").rename(tmp_path / "my people/张 三")
    (tmp_path / "my people/talker02").rename(tmp_path / "my people/=<img src=x>")
    (tmp_path / "my people/mute").mkdir()
    soundfile.write(tmp_path / "my people/mute/a.flac", np.zeros(8000), 8000)
    soundfile.write(tmp_path / "short.wav", np.ones(80) / 2, 16000)
    shutil.copy(corpus / "audio/test/talker01/test01.wav", tmp_path / "$(touch ran) |")
    shutil.copy(corpus / "audio/test/talker03/test01.wav", tmp_path / "other.wav")
    rows = [
        "Speaker;Path",
        "张 三;$(touch ran) |",
        "张 三;my people/mute/a.flac",
        "talker04;short.wav",
        "=<img src=x>;other.wav",
    ]
    (tmp_path / "a $b JOB.csv").write_text("\n".join(rows), "utf-8")
    arguments = [
        "--config",
        "conf/rooms.conf",
        "--enroll",
        "my people",
        "--test",
        "a $b JOB.csv",
        "--num-rooms",
        1,
        "--nj",
        1,
    ]
    script("run.sh", *arguments, cwd=tmp_path, env={"LC_ALL": "C"})

    assert not (tmp_path / "ran").exists()
    assert np.isfinite(list(all_scores(tmp_path).values())).all()
    assert read_results(tmp_path)["baseline", "a $b JOB", "asis", "id_error"] == 75
    report = tmp_path / "exp/report"
    for expected in (
        "no speech: counted as an error",
        "talker04-short",
        "upsampled to 16000 Hz",
        "not enrolled: no speech",
    ):
        assert expected in (report / "RESULTS.md").read_text("utf-8")
    page = (report / "index.html").read_text("utf-8")
    assert "=&lt;img_src=x&gt;" in page and "<img_src" not in page
    assert "'=<img_src=x>,talker03" in (report / "tables/a $b JOB.confusions.csv").read_text("utf-8")


def test_trials_noise_kept_audio_and_unlabelled_tests(corpus, rooms_run, tmp_path):
    everything = read_scores(rooms_run / "exp/scores/room-ubm/test/office/scores")
    chosen = list(everything)[::3]
    (tmp_path / "trials").write_text(
        "".join(f"{int(test.startswith(model))} {model} {test}\n" for model, test in chosen)
    )
    more = ["--trials", tmp_path / "trials", "--snr", 0, "--noise-pad", 0.5, "--write-audio", "true"]
    script("run.sh", *rooms_arguments(corpus, tmp_path, *more))
    assert_same_scores(
        read_scores(tmp_path / "exp/scores/room-ubm/test/office/scores"), {pair: everything[pair] for pair in chosen}
    )
    results = read_results(tmp_path)
    assert ("baseline", "test", "mean", "id_error") not in results
    assert results["baseline", "test", "mean-snr0", "eer"] > results["baseline", "test", "asis", "eer"]
    script("utils/validate_data_dir.sh", tmp_path / "data/rooms/feats/test/test/office-snr0")

    script("run.sh", *rooms_arguments(corpus, tmp_path, "--test", corpus / "audio/test/talker02"))
    decisions = (tmp_path / "exp/scores/baseline/talker02/asis/decisions").read_text().splitlines()
    assert [line.split()[1] for line in decisions] == ["talker02"] * 6
    assert not any(test == "talker02" for _, test, _, _ in read_results(tmp_path))


@needs_kaldi
def test_kaldis_own_pipeline_gives_our_baseline_scores(corpus, tmp_path):
    """Kaldi reads our features, VAD and UBM; then our steps take Kaldi's features."""
    script("run.sh", *rooms_arguments(corpus, tmp_path, "--top-n", 0, "--stop-stage", 6))
    feats, ubm = tmp_path / "data/rooms/feats", tmp_path / "exp/rooms/ubm/final.dubm"
    for name, source in (("enroll", "enroll"), ("test", "test/test/asis")):
        out = write_files(tmp_path / name, utt2spk=(feats / source / "utt2spk").read_text())
        kaldi(f"cd {feats / source}; select-voiced-frames scp:feats.scp scp:vad.scp ark,scp:{out}/a,{out}/feats.scp")
    script("steps/make_ubm_system.sh", "--top-n", 0, "mine", ubm, tmp_path / "enroll", tmp_path / "system")
    script("steps/enroll.sh", "--nj", 1, tmp_path / "system", tmp_path / "enroll", tmp_path / "speakers")
    script("steps/score.sh", "--nj", 1, tmp_path / "speakers", tmp_path / "test", "test", tmp_path / "scores")
    ours = read_scores(tmp_path / "exp/scores/baseline/test/asis/scores")
    assert_same_scores(read_scores(tmp_path / "scores/mine/test/asis/scores"), ours)

    lines = (line.split() for line in (tmp_path / "enroll/feats.scp").read_text().splitlines())
    gmm, frames = read_dubm(ubm), [ArkReader()(location) for key, location in lines if key.startswith("talker01")]
    write_dubm(tmp_path / "talker01.dubm", map_update(gmm, gmm.accumulate(frames), 16))
    likes = [
        dict(
            map(
                str.split,
                kaldi(
                    f"gmm-global-get-frame-likes --average {model} scp:{tmp_path}/test/feats.scp ark,t:-"
                ).stdout.splitlines(),
            )
        )
        for model in (tmp_path / "talker01.dubm", ubm)
    ]
    theirs = {("talker01", key): float(likes[0][key]) - float(likes[1][key]) for key in likes[0]}
    assert_same_scores(theirs, {pair: ours[pair] for pair in theirs}, 2e-3)


def test_every_step_has_a_script_with_help():
    scripts = {
        path.stem: path
        for folder in ("steps", "utils", "local")
        for path in (ROOT / folder).iterdir()
        if os.access(path, os.X_OK)
    }
    assert set(step_names()) <= scripts.keys()
    for path in [*scripts.values(), ROOT / "run.sh"]:
        assert "usage:" in script(path, "--help").stdout
