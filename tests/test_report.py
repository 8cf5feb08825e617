"""What the report says first: the headline, its cautions and its pictures."""

import numpy as np
import pytest
import soundfile
import soxr
from helpers import script, write_files

from farvoice import records
from farvoice.features.landmarks import landmarks, peaks
from farvoice.jobs.outputs import read_stamp
from farvoice.report.evaluation import evaluate_directory
from farvoice.report.headline import headline
from farvoice.report.plots import comparison_plots
from farvoice.report.results import Results
from farvoice.report.score_dirs import About

TESTS = {"a1": "a", "a2": "a", "b1": "b", "b2": "b"}


def cell(directory, system, wrong=(), accepted=None, unknown=(), tests=TESTS, speakers="ab"):
    """A system that prefers the true speaker of every test but those in `wrong`."""
    scores = {(s, t): float((s == truth) != (t in wrong)) for t, truth in tests.items() for s in speakers}
    best = {t: "<unknown>" if t in unknown else max(speakers, key=lambda s, t=t: scores[s, t]) for t in tests}
    directory = write_files(
        directory / system,
        scores="".join(f"{s} {t} {score}\n" for (s, t), score in scores.items()),
        utt2spk="".join(f"{t} {s}\n" for t, s in tests.items()),
        decisions="".join(f"{t} {s} 0\n" for t, s in best.items()),
        **({} if accepted is None else {"accepted": "".join(f"{trial} 1\n" for trial in accepted)}),
    )
    records.save(directory / "about.npz", About(system, "later", "asis", "", False))
    return evaluate_directory(directory, 0.01, 1.0, 0)


def test_a_model_that_ranks_well_and_answers_unknown_is_shown_as_it_is(tmp_path):
    results = Results([cell(tmp_path, "shy", accepted=["a a1", "a b1", "b a1"], unknown=["a2", "b1", "b2"])])
    assert headline(results, "later", []).paragraphs == [
        "On later, as given, shy has 0.00% identification error.",
        "At the default thresholds of shy, verify misses 75.00% of true speakers and accepts 50.00% of impostors; "
        'identify answers "unknown" to 75.00% of enrolled talkers.',
    ]


def test_strangers_who_are_named_are_counted(tmp_path):
    tests = TESTS | {"c1": "c", "c2": "c"}
    said = headline(Results([cell(tmp_path, "x", accepted=[], unknown=["c1"], tests=tests)]), "later", [])
    assert said.thresholds.endswith('"unknown" to 0.00% of enrolled talkers and names 50.00% of strangers.')


def test_one_speaker_without_impostors_still_has_misses(tmp_path):
    alone = cell(tmp_path, "x", accepted=["a a1"], unknown=["a2"], tests={"a1": "a", "a2": "a"}, speakers="a")
    assert "verify misses 50.00% of true speakers; identify" in headline(Results([alone]), "later", []).thresholds


def test_a_tie_is_not_best_and_missing_thresholds_are_named(tmp_path):
    one, two, three = cell(tmp_path, "one"), cell(tmp_path, "two", accepted=[]), cell(tmp_path, "three", ["a1"])
    results = Results([three, one, two])
    said = headline(results, "later", [])
    assert said.result == "On later, as given, one and two tie, with 0.00% identification error."
    assert said.thresholds.startswith("At the default thresholds of two")
    assert headline(Results([three, one]), "later", []).thresholds.startswith("one has no thresholds")
    assert results.at_default_thresholds("later").rows == [["two", "100.00", "0.00", "0.00"]]
    assert results.at_default_thresholds("later").note == "These have no thresholds: one, three."
    assert "one is best, with 0.00%" in headline(Results([three, one]), "later", []).result
    systems, thresholds = comparison_plots(results, "later")
    assert (systems.labels, thresholds.labels) == (["one", "two", "three"], ["two"])
    assert systems.panels[""]["identification error"][0].tolist() == [0, 0, 25]


@pytest.mark.parametrize("seed", range(5))
def test_peaks_equal_the_slow_search(seed):
    x, reach = np.random.default_rng(seed).integers(-40, 40, 600), 5 + seed
    places = range(reach, (len(x) // reach - 1) * reach)
    assert peaks(x, reach).tolist() == [n for n in places if np.abs(x[n - reach : n + reach + 1]).argmax() == reach]


def test_silence_tones_and_very_short_audio_have_no_landmarks():
    for x in (np.zeros(48000), np.sin(np.arange(48000) * 2 * np.pi * 8 / 16000), np.ones(3), np.zeros(0)):
        assert not len(landmarks(x, 16000))


def test_shared_audio_and_speakers_are_found_by_content(corpus, tmp_path):
    enrolled, background, fresh = (
        sorted((corpus / "audio" / name).glob("*/*.wav")) for name in ("enroll", "background", "test")
    )
    soundfile.write(tmp_path / "cut.flac", soundfile.read(enrolled[1])[0][3333:] * 0.4, 16000)
    soundfile.write(tmp_path / "resampled.wav", soxr.resample(soundfile.read(enrolled[2])[0], 16000, 48000), 48000)
    files = [enrolled[0], tmp_path / "cut.flac", tmp_path / "resampled.wav", background[0], fresh[0], fresh[1]]
    names = ["overlapping", "cut", "resampled", "heard", "fresh1", "fresh2"]
    test = write_files(
        tmp_path / "later",
        wav_scp="".join(f"{name} {file}\n" for name, file in zip(names, files, strict=True)),
        segments="".join(f"{name} {name} {0.25 * (name == 'overlapping')} -1\n" for name in names),
        utt2spk="".join(f"{name} {'other01' if name == 'fresh2' else 'talker01'}\n" for name in names),
    )
    sets = ["--background", corpus / "background", tmp_path / "out", corpus / "enroll", test, corpus / "test"]
    script("steps/check_overlap.sh", "--nj", 1, *sets)
    assert read_stamp(tmp_path / "out")["cautions"] == {
        "later": [
            "the enrolment holds audio of 3 of the 6 test utterances",
            "the background holds audio of 1 of the 6 test utterances",
            "the background holds 1 of the 2 test speakers",
        ],
        "test": [],
    }
    assert "also in the enrolment\tcut (in talker01-enroll02)" in (tmp_path / "out/notes.tsv").read_text()


@pytest.mark.parametrize(("test", "group", "found"), [("t2", 1, 1), ("t1", 1, 0), ("t1", 2, 1)])
def test_with_trials_a_copy_counts_wherever_it_is_compared(test, group, found, corpus, tmp_path):
    """Both speakers are enrolled on the audio of t2."""
    fresh, shared = sorted((corpus / "audio/test/talker01").iterdir())[:2]
    write_files(tmp_path / "enroll", **{"wav.scp": f"a {shared}\nb {shared}\n"}, utt2spk="a ann\nb bo\n")
    write_files(tmp_path / "test", **{"wav.scp": f"t1 {fresh}\nt2 {shared}\n"}, utt2spk="t1 bo\nt2 bo\n")
    (tmp_path / "list").write_text(f"bo {test} target\n")
    options = ["--nj", 1, "--trials", tmp_path / "list", "--group", group]
    script("steps/check_overlap.sh", *options, *(tmp_path / name for name in ("out", "enroll", "test")))
    assert read_stamp(tmp_path / "out")["cautions"]["test"] == found * [
        "the enrolment holds audio of 1 of the 2 test utterances"
    ]


def test_testing_on_the_enrolment_is_said_beside_the_result(corpus, tmp_path):
    data = ["--enroll", corpus / "enroll", "--test", corpus / "audio/enroll", "--work", tmp_path]
    small = ["--hmm-states", 3, "--flat-passes", 1, "--split-passes", 1, "--speaker-gauss", 4, "--nj", 1]
    printed = script("run.sh", "--config", "conf/hybrid.conf", *data, *small).stdout
    for text in (printed, *((tmp_path / "exp/report" / name).read_text() for name in ("index.html", "RESULTS.md"))):
        assert "too good: the enrolment holds audio of 32 of the 32 test utterances" in text
        assert "has no thresholds" in text
