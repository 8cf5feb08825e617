"""Paper 1 and the array: the parts against slow references, and the whole through run.sh."""

import json
import shutil

import numpy as np
import pytest
import soundfile
from helpers import farvoice, kaldi, needs_kaldi, read_results, read_scores, refusal, script, write_files

from farvoice import Recogniser, diarize
from farvoice.acoustics.beamform import Beamformer, loud_spectrum
from farvoice.acoustics.localise import area_weights, cross_phases, template
from farvoice.acoustics.rooms import Room, simulate
from farvoice.acoustics.signals import Reverberator, Source
from farvoice.acoustics.stft import istft, stft
from farvoice.audio.files import read_audio, write_audio
from farvoice.corpora import toy
from farvoice.kaldi.ark import ArkReader
from farvoice.kaldi.datadir import read_data_dir
from farvoice.kaldi.utterances import read_utterances
from farvoice.models.gmm import Gmm
from farvoice.models.grammar import flat_start, free_network
from farvoice.models.lattice import viterbi
from farvoice.models.sparse_viterbi import best_scores

MICS = np.array([2.5, 2, 1.2]) + 0.05 * np.array([[1, 0, 0], [0, 0, 0], [-1, 0, 0], [0, 1, 0]])
ANGLES = {"1": 20, "2": 80, "door": 170}


def response(degrees, distance):
    source = MICS[1] + distance * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0])
    return simulate(Room(np.array([5.0, 4.5, 2.7]), source, MICS, coefficient=0.8), 16000)[0]


def spoken(count, first=0):
    return [toy.speak(prompt, toy.lexicon(0), 0) for prompt in toy.prompts(0)[first : first + 7 * count : 7]]


def test_stft_inverts(rng):
    x = rng.standard_normal((1001, 2), np.float32)
    np.testing.assert_allclose(istft(stft(x, 512)[1], 1001), x[:, 1], atol=1e-5)


def test_directions_less_than_a_sample_apart_are_told_apart_off_the_grid_and_in_noise(rng):
    angles, speech = (60, 75, 90, 105), spoken(8)
    heard = [[Reverberator(response(angle, 1.5))(Source(x)) for x in speech[:6]] for angle in angles]
    templates = np.array([template(sum(map(cross_phases, area))) for area in heard])
    for area, angle in enumerate(angles):
        tests = [Reverberator(response(angle, 1.1))(Source(x)) for x in speech[6:]]
        phases = sum(cross_phases(x + 0.1 * x.std() * rng.standard_normal(x.shape, np.float32)) for x in tests)
        assert area_weights(phases, templates).argmax() == area


def test_the_beamformer_brings_speech_nearer_to_the_close_talking_original():
    room, speech = Reverberator(response(40, 1.8)), spoken(15)
    beamformer = Beamformer.learn([room(Source(x)) for x in speech[1:]], loud_spectrum(speech[1:]), 1)
    heard = room(Source(speech[0]))

    def distance(x):
        ours, theirs = (np.log(np.abs(stft(y[:, None] / y.std(), 512)) + 0.3) for y in (x, speech[0]))
        return np.std(ours - theirs)

    assert distance(beamformer(heard)) < 0.8 * distance(heard[:, 1])


def test_viterbi_for_many_models_matches_one_at_a_time(rng):
    graph = free_network(flat_start("abc", 4, "R1", Gmm.unit(1)), cropped=True).graph
    logliks, kept = rng.normal(-50, 3, (40, 15, 6)).astype(np.float32), rng.random((40, 15)) < 0.9
    cells = np.where(kept, kept.cumsum().reshape(kept.shape) - 1, -1).astype(np.int32)
    expected = [viterbi(graph, np.where(kept, logliks[..., model], -np.inf))[1].sum() for model in range(6)]
    np.testing.assert_allclose(best_scores(graph, cells, logliks[kept]), expected, atol=1e-2)


@pytest.fixture(scope="module")
def room(corpus, tmp_path_factory):
    """A "measured" room: tables of responses, and the array's own recordings of the corpus."""
    root, rows = tmp_path_factory.mktemp("room"), ["position\tfile\tarea\trole\tx\ty\tz"]
    for number, (area, angle) in enumerate(ANGLES.items()):
        for role, distance in (("calibration", 1.6), ("offgrid", 1.2)):
            write_audio(root / f"{area}{role}.wav", response(angle, distance), 16000, "FLOAT")
            rows.append(f"{area}{role}\t{area}{role}.wav\t{area}\t{role}\t{number}\t{distance}\t0")
    (root / "positions.tsv").write_text("\n".join(rows))
    (root / "mics.tsv").write_text(
        "channel x y z\n" + "".join(f"{n} {x} {y} {z}\n" for n, (x, y, z) in enumerate(MICS))
    )
    for name in ("background", "test"):
        rows = ["speaker,path,area"]
        for file in sorted((corpus / "audio" / name).glob("*/*")):
            area = list(ANGLES)[(int(file.parent.name[-2:]) + (int(file.stem[-2:]) - 1) // 3) % 3]
            heard = Reverberator(read_audio(root / f"{area}calibration.wav")[0])(Source(read_audio(file)[0][:, 0]))
            write_audio(root / f"{file.parent.name}-{file.name}", 5 * heard, 16000)
            rows.append(f"{file.parent.name},{file.parent.name}-{file.name},{area}")
        (root / f"recorded-{name}.csv").write_text("\n".join(rows))
    return root


def arguments(corpus, work, *more):
    data = ["--background", corpus / "background", "--enroll", corpus / "enroll", "--lexicon", corpus / "lexicon.txt"]
    small = ["--calibration-seconds", 40, "--unit-gauss", 2, "--impostor-tests", 30, "--nj", 1]
    return ["--config", "conf/areas.conf", *data, *small, "--work", work, *more]


@pytest.fixture(scope="module")
def run(corpus, room, tmp_path_factory):
    work, tests = tmp_path_factory.mktemp("areas"), ["--test", corpus / "test", "--test", room / "recorded-test.csv"]
    script(
        "run.sh", *arguments(corpus, work, *tests, "--positions", room / "positions.tsv", "--mics", room / "mics.tsv")
    )
    return work


def margin(run, system):
    """By how much targets outscore impostors, on average, in area 1."""
    scores = read_scores(run / f"exp/scores/{system}/test/area1/scores")
    values, is_target = np.array(list(scores.values())), np.array([speaker in test for speaker, test in scores])
    return values[is_target].mean() - values[~is_target].mean()


def test_area_means_beat_no_compensation_and_the_array_finds_the_area(run):
    results = read_results(run)
    error = {system: value for (system, *place), value in results.items() if place == ["test", "mean", "id_error"]}
    assert max(error["gmm-pdcmn"], error["combined-pdcmn"], error["combined-pdcmn-located"], error["array"]) <= 5
    assert len(error) == 16
    assert margin(run, "gmm-pdcmn") > margin(run, "gmm-none")
    for place in [("test", "area-door"), ("test", "offgrid"), ("recorded-test", "asis")]:
        assert results["combined-pdcmn-located", *place, "area_accuracy"] == 100
    assert not any(test == "recorded-test" and condition != "asis" for _, test, condition, _ in results)
    assert {"test.floor.png", "test.alpha.png", "test.located.png"} <= {
        p.name for p in run.glob("exp/report/figures/*")
    }


def test_the_combination_is_equation_7_over_groups_of_three(run):
    gmm, hmm, both = (
        read_scores(run / f"exp/scores/{name}-pdcmn/test/area1/scores") for name in ("gmm", "hmm", "combined")
    )
    assert {test[-2:] for _, test in both} == {"01", "04"}
    np.testing.assert_allclose(
        [both[pair] for pair in both], [0.3 * gmm[pair] + 0.7 * hmm[pair] for pair in both], atol=1e-5
    )


@needs_kaldi
def test_area_means_are_kaldi_cmvn_statistics(run):
    location = dict(map(str.split, (run / "exp/areas/means/cmvn.scp").read_text().splitlines()))["area1"]
    stats, feats = ArkReader()(location), run / "data/areas/feats/test/test/area1/feats.scp"
    raw, normalised = (
        np.array(kaldi(f"{command} scp:{feats} ark,t:-").stdout.splitlines()[1].split(), float)
        for command in ("copy-feats", f"apply-cmvn {location}")
    )
    np.testing.assert_allclose(raw - normalised, stats[0, :-1] / stats[0, -1], atol=1e-3)


@pytest.mark.parametrize("system", ["array", "combined-pdcmn-located", "combined-pdcmn", "gmm-cmn"])
def test_saved_models_give_the_recipes_scores_for_array_recordings(system, run, room):
    files = [room / f"talker01-test0{take}.wav" for take in (1, 2, 3)]
    found = Recogniser(run / "exp/models" / system).identify(*files, area="2" * (system == "combined-pdcmn"))
    scores = read_scores(run / f"exp/scores/{system}/recorded-test/asis/scores")
    assert dict(found.ranking) == pytest.approx(
        {s: v for (s, u), v in scores.items() if u.endswith("talker01-test01")}, abs=1e-4
    )
    assert found.area == (None if system == "gmm-cmn" else "2")


@pytest.mark.parametrize("system", ["array", "gmm-pdcmn", "hmm-pdcmn"])
def test_noise_neither_hides_the_talker_nor_lifts_the_others(system, run, room, rng):
    recogniser, ranks, impostors = Recogniser(run / "exp/models" / system), [], []
    for number in range(1, 5):
        recordings = [read_audio(room / f"talker0{number}-test0{take}.wav")[0] for take in (1, 2, 3)]
        noisy = [(x + 0.1 * x.std() * rng.standard_normal(x.shape, np.float32), 16000) for x in recordings]
        scores = dict(recogniser.identify(*noisy, false_alarm=None).ranking)
        ranks.append(list(scores).index(f"talker0{number}"))
        impostors += [score for speaker, score in scores.items() if speaker != f"talker0{number}"]
    assert ranks == [0] * 4
    assert np.mean(impostors) < 0


def test_one_noise_can_be_put_under_a_whole_set(corpus, tmp_path):
    script("steps/add_noise.sh", "--nj", 1, "--snr", 35, corpus / "test", tmp_path / "noisy")
    before, after = (list(read_utterances(read_data_dir(path))) for path in (corpus / "test", tmp_path / "noisy"))
    noisy = {utterance.id: (utterance, samples) for utterance, samples, _ in after}
    assert len(noisy) == len(before)
    for original, samples, _ in before:
        utterance, heard = noisy[original.id]
        assert (utterance.speaker, utterance.tables["text"]) == (original.speaker, original.tables["text"])
        assert 20 * np.log10(np.linalg.norm(samples) / np.linalg.norm(heard - samples)) == pytest.approx(35, abs=0.01)
    assert "one --snr" in refusal("steps/add_noise.sh", corpus / "test", tmp_path / "other")


def test_listening_to_the_array_and_calibrating_a_new_area(run, room, corpus, tmp_path):
    model, window = shutil.copytree(run / "exp/models/array", tmp_path / "model"), Reverberator(response(260, 1.4))
    others = [(window(Source(x)), 16000) for x in spoken(14)]
    Recogniser(model).calibrate(*others, area="window")
    mine = np.concatenate([read_audio(corpus / f"audio/test/talker02/test0{take}.wav")[0][:, 0] for take in (1, 2, 3)])
    write_audio(tmp_path / "a.wav", 5 * window(Source(mine)), 16000)
    last = json.loads(farvoice("listen", model, input=(tmp_path / "a.wav").read_bytes()).stdout.splitlines()[-1])
    assert (last["best"], last["area"]) == ("talker02", "window")
    soundfile.write(tmp_path / "stereo.wav", np.column_stack([mine, mine]), 16000)
    assert (
        "has 2 channels, and the model's array has 4"
        in farvoice("identify", model, tmp_path / "stereo.wav", status=2).stderr
    )


def test_the_array_tells_strangers_with_one_voice_apart_and_gives_each_turn_its_area(run):
    places = [Reverberator(response(ANGLES[area], 1.4)) for area in ("1", "door")]
    prompts = [prompt for prompt in toy.prompts(0) if prompt.speaker == "other12"]
    turns = [places[at // 2 % 2](Source(toy.speak(prompt, toy.lexicon(0), 0))) for at, prompt in enumerate(prompts)]
    timeline = diarize(Recogniser(run / "exp/models/array"), (np.concatenate(turns), 16000), 2, false_alarm=0.01)
    assert [turn.area for turn in timeline.turns] == ["1", "door"] * 3
    assert [turn.speaker for turn in timeline.turns] == ["unknown-1", "unknown-2"] * 3


def test_real_recordings_calibrate_without_any_response(corpus, room, tmp_path):
    more = [
        "--calibration",
        room / "recorded-background.csv",
        "--test",
        room / "recorded-test.csv",
        "--mics",
        room / "mics.tsv",
    ]
    script("run.sh", *arguments(corpus, tmp_path, *more))
    results = read_results(tmp_path)
    assert results["array", "recorded-test", "asis", "area_accuracy"] == 100
    assert results["array", "recorded-test", "asis", "id_error"] <= 25


def test_faults_are_named_before_training(corpus, room, tmp_path):
    copy = shutil.copytree(room, tmp_path / "room")
    positions, mics = (copy / "positions.tsv").read_text(), (copy / "mics.tsv").read_text()
    word = (corpus / "background/text").read_text().split()[1]
    lexicon = [line for line in (corpus / "lexicon.txt").read_text().splitlines() if line.split()[0] != word]
    write_files(
        copy, uncalibrated=positions.replace("\tdoor\tcalibration", "\tdoor\toffgrid"), three=mics[: mics.rindex("3 2")]
    )
    write_files(
        copy,
        lexicon="\n".join(lexicon),
        roof="speaker,path,area\n" + "".join(f"a,talker01-test0{n}.wav,roof\n" for n in "123"),
    )
    measured = ["--positions", copy / "positions.tsv", "--mics", copy / "mics.tsv", "--test", corpus / "test"]
    for more, message in [
        (["--positions", copy / "uncalibrated"], "area door has no calibration"),
        (["--mics", copy / "three"], "has 4 channels, and --mics lists 3"),
        (["--lexicon", copy / "lexicon"], f"lacks '{word}'"),
        (["--test", copy / "roof"], "area roof has no calibration speech"),
    ]:
        assert message in refusal("run.sh", *arguments(corpus, tmp_path, *measured, *more))
    assert not (tmp_path / "data/areas/feats").exists()
