"""Paper 3 through run.sh."""

import shutil

import kaldiio
import numpy as np
import pytest
from helpers import kaldi, made_at, needs_kaldi, read_results, remade, rooms_arguments, script

from farvoice.kaldi.datadir import read_data_dir

SMALL = [
    "--hmm-states",
    6,
    "--flat-passes",
    5,
    "--split-passes",
    2,
    "--speaker-gauss",
    16,
    "--impostor-tests",
    30,
    "--nj",
    1,
]


def arguments(corpus, work, *more):
    data = [word for name in ("background", "enroll", "test") for word in (f"--{name}", corpus / name)]
    return ["--config", "conf/hybrid.conf", *data, "--work", work, *SMALL, *more]


@pytest.fixture(scope="module")
def run(corpus, tmp_path_factory):
    work = tmp_path_factory.mktemp("hybrid")
    script("run.sh", *arguments(corpus, work, "--lexicon", corpus / "lexicon.txt"))
    return work


def test_normalisation_helps_verification_and_leaves_identification(run):
    results = {(system, metric): value for (system, _, _, metric), value in read_results(run).items()}
    assert results["hybrid", "eer"] <= min(results["hybrid-raw", "eer"], 10)
    assert results["hybrid", "id_error"] == results["hybrid-raw", "id_error"] == results["hybrid-gmm", "id_error"] < 10
    for size in (1, 2):
        lines = (run / f"exp/hybrid/hmm/6-R2-{size}/passes.tsv").read_text().splitlines()[1:]
        logliks = [float(line.split()[2]) for line in lines]
        assert logliks == sorted(logliks) and logliks[0] < logliks[-1]


@needs_kaldi
def test_the_segmentation_is_exported_for_kaldi(run):
    out = run / "data/hybrid/segmented/test/test"
    speech = read_data_dir(out / "speech")
    lengths = kaldi(
        f"select-voiced-frames scp:{out}/feats.scp scp:{out}/vad.scp ark:- | feat-to-len ark:- ark,t:-"
    ).stdout
    assert sum(map(int, lengths.split()[1::2])) == round(100 * sum(u.end - u.start for u in speech))
    assert min(utterance.start for utterance in speech) > 0.02  # every toy utterance starts with a pause
    assert len(speech) >= 2 * 24
    kaldi(f"extract-segments --min-segment-length=0.01 scp:{out}/speech/wav.scp {out}/speech/segments ark:/dev/null")


@pytest.mark.parametrize("text", ["mandarin", "none"])
def test_any_text_or_none_trains_and_faults_are_reported(text, corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus", ignore=shutil.ignore_patterns("audio"))
    units = {word: len(rest) for word, *rest in map(str.split, (copy / "lexicon.txt").read_text().splitlines())}
    lines = [line.split() for line in (copy / "background/text").read_text().splitlines()]
    written = [f"{key} {'，'.join('语' * units[word] for word in words)}。" for key, *words in lines]
    written[:2] = [f"{lines[0][0]} {'长' * 300}", f"{lines[1][0]} 第3个APP"]
    (copy / "background/text").write_text("\n".join(written) * (text == "mandarin"), "utf-8")
    script("run.sh", *arguments(copy, tmp_path, "--speaker-gauss", 200))
    notes = (tmp_path / "exp/report/notes.tsv").read_text()
    assert read_results(tmp_path)["hybrid", "test", "asis", "eer"] < 15
    assert "too little speech for 200 Gaussians" in notes and "free loop" in notes
    assert (f"too short for its text: left out of HMM training\t{lines[0][0]}" in notes) == (text == "mandarin")


def test_the_study_reuses_what_its_variants_share(corpus, tmp_path):
    script("run.sh", *arguments(corpus, tmp_path, "--stop-stage", 6))
    before = made_at(tmp_path)
    script(
        "run.sh",
        *arguments(corpus, tmp_path, "--study-states", 6, "--study-topologies", "R2 ergodic", "--study-gauss", 3),
    )
    trained = {
        name.rpartition("/")[2] for name in remade(tmp_path, before) if "/hmm/" in name or name.startswith("data")
    }
    assert trained == {"6-R2-3", "6-ergodic-1", "6-ergodic-2", "6-ergodic-3"}
    results = read_results(tmp_path)
    assert results["study-6-R2-2", "test", "asis", "eer"] == results["hybrid", "test", "asis", "eer"]
    assert all(
        (tmp_path / "exp/report" / name).stat().st_size for name in ("figures/test.study.pdf", "tables/test.study.tex")
    )


def test_another_experiment_can_take_the_hmm_vad(corpus, tmp_path):
    script("run.sh", *rooms_arguments(corpus, tmp_path, "--vad", "hmm", "--hmm-states", 6))
    feats, segmented = tmp_path / "data/rooms/feats", tmp_path / "segmented"
    script("steps/segment.sh", "--nj", 1, tmp_path / "exp/rooms/segmenter", feats / "segmenter", segmented)
    used, expected = (kaldiio.load_scp(str(directory / "vad.scp")) for directory in (feats / "enroll", segmented))
    assert len(used) == 32
    for key, voiced in used.items():
        np.testing.assert_array_equal(voiced, expected[key])
        assert not voiced[:2].any() and not voiced[-8:].any()  # every toy utterance starts and ends with a pause
        assert voiced.mean() > 0.5
    assert read_results(tmp_path)["baseline", "test", "asis", "id_error"] < 15
