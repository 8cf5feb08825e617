"""The robust system: its parts against references, and the whole through run.sh."""

import itertools
import json

import kaldiio
import numpy as np
import pytest
import scipy.linalg
from helpers import (
    all_scores,
    assert_same_scores,
    farvoice,
    kaldi,
    needs_kaldi,
    read_results,
    read_scores,
    refusal,
    script,
)
from sklearn.decomposition import PCA

from farvoice import Recogniser, records
from farvoice.audio.files import read_audio, write_audio
from farvoice.embeddings.base import cut_and_join
from farvoice.embeddings.log_covariance import StreamEmbedder
from farvoice.kaldi.ark import writing_ark
from farvoice.models.gmm import Gmm
from farvoice.scoring.cohort import Cohort, normalise
from farvoice.scoring.fusion import fuse
from farvoice.scoring.metrics import NO_SPEECH
from farvoice.scoring.nuisance import Nuisance, principal_axes, unit_length
from farvoice.store.directory import ModelDir
from farvoice.systems.model import Site


def _vectors(directory):
    return np.array(list(kaldiio.load_scp(str(directory / "xvector.scp")).values()))


def test_an_embedding_is_the_logarithm_of_the_covariance_and_the_mean(rng):
    x = (rng.standard_normal((5000, 3)) @ rng.standard_normal((3, 3)) + 2).astype(np.float32)
    ours = StreamEmbedder(Gmm.unit(2), np.zeros((1, 3), np.float32), np.eye(3, dtype=np.float32)[None], 0.01)(x)
    expected = scipy.linalg.logm((np.cov(x.T) * 5000 + 64 * np.eye(3)) / 5064 + 0.05 * np.eye(3))
    assert np.linalg.norm(ours[:6]) == pytest.approx(np.linalg.norm(expected) / np.sqrt(2), rel=1e-3)
    np.testing.assert_allclose(ours[[1, 3, 4]], expected[np.tril_indices(3, -1)], atol=2e-3)
    np.testing.assert_allclose(ours[6:], 0.35 * x.mean(0), rtol=2e-3)


def test_principal_axes_match_scikit_learn(rng):
    x = (rng.standard_normal((400, 60)) * 0.8 ** np.arange(60)).astype(np.float32)
    x -= x.mean(0)
    (axes, variances), reference = principal_axes(x, 8, rng), PCA(8).fit(x)
    np.testing.assert_allclose(variances, reference.explained_variance_, rtol=0.01)
    np.testing.assert_allclose(np.abs(reference.components_ @ axes).diagonal(), 1, atol=0.01)


def test_what_varies_within_speakers_is_shrunk(rng):
    speakers, channels = np.arange(60).repeat(10), rng.standard_normal((4, 100))
    x = rng.standard_normal((60, 100))[speakers] + 2 * rng.standard_normal((600, 4)) @ channels
    x = (x + 0.3 * rng.standard_normal(x.shape)).astype(np.float32)
    unseen = Nuisance.fit(x[:400].copy(), speakers[:400], rng)(x[400:])
    assert (speakers[400:][(unseen @ unseen.T - 2 * np.eye(200)).argmax(1)] == speakers[400:]).mean() > 0.95


def test_the_cohort_normalises_as_a_slow_zt_norm_does(rng):
    cohort_tests, cohort_voices, tests, voices = (unit_length(rng.standard_normal((n, 8))) for n in (70, 60, 3, 4))
    same_speaker = np.eye(60, 70, dtype=bool)
    cohort = Cohort.build(cohort_tests, cohort_voices, same_speaker)

    def standardised(score, rivals, count):
        best = sorted(rivals)[-count:]
        return (score - np.mean(best)) / np.std(best)

    def z_norm(test, voice, left_out=None):
        return standardised(test @ voice, [t @ voice for n, t in enumerate(cohort_tests) if n != left_out], 14)

    expected = [
        [
            standardised(z_norm(test, voice), [z_norm(test, v, n) for n, v in enumerate(cohort_voices)], 12)
            for voice in voices
        ]
        for test in tests
    ]
    found = normalise(tests @ voices.T, cohort.of_tests(tests @ cohort.voices.T), cohort.of_voices(voices))
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3)


def test_pieces_keep_every_frame_in_order(rng):
    for _ in range(50):
        frames = np.arange(rng.integers(1, 3000))
        pieces = list(cut_and_join(np.split(frames, np.sort(rng.integers(len(frames), size=rng.integers(9)))), 400))
        np.testing.assert_array_equal(np.concatenate(pieces), frames)
        assert max(map(len, pieces)) <= 600 and all(len(piece) >= 200 for piece in pieces[:-1])


def test_fusion_ignores_scale_and_other_tests(rng):
    base, other, tests = rng.standard_normal(30), rng.standard_normal(30), np.arange(3).repeat(10)
    base[20:] = NO_SPEECH
    fused = fuse(base, [other], tests, 0.5)
    np.testing.assert_allclose(fuse(base, [40 * other - 7], tests, 0.5), fused)
    np.testing.assert_allclose(fuse(base[:10], [other[:10]], tests[:10], 0.5), fused[:10])
    np.testing.assert_allclose(fuse(base, [base], tests, 0.5), base)


def test_it_is_the_default_and_gives_calibrated_ratios(robust_run):
    results = {tuple(key[2:]): value for key, value in read_results(robust_run).items() if key[0] == "robust"}
    assert results["asis", "id_error"] < 10 and results["mean", "id_error"] < 25
    assert results["asis", "cllr"] < 0.6
    assert results["asis", "preset_fa1"] < 10
    assert results["asis", "open_false_alarm"] <= 34


def test_the_default_threshold_passes_the_enrolled_and_nobody_else(robust_run, corpus):
    """On tests of about 4 s: one toy utterance is shorter than those that the threshold is set for."""
    recogniser, passed = Recogniser(robust_run / "exp/models/robust"), {True: [], False: []}
    for talker in sorted((corpus / "audio/test").iterdir()):
        files = sorted(talker.iterdir())
        for claim, test in itertools.product(recogniser.speakers(), (files[:3], files[3:])):
            passed[claim == talker.name].append(recogniser.verify(claim, *test).accepted)
    assert sum(passed[True]) >= 5 and len(passed[True]) == 6 and not any(passed[False])


def test_a_short_command_does_without_numba_and_scores_as_the_api_does(robust_run, corpus):
    model, file = robust_run / "exp/models/robust", min((corpus / "audio/test").glob("*/*"))
    done = farvoice("identify", model, "--json", file, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "numpy" in done.stderr and "numba" not in done.stderr
    answer, expected = json.loads(done.stdout), Recogniser(model).identify(file)
    assert {each["speaker"]: each["score"] for each in answer["ranking"]} == pytest.approx(
        dict(expected.ranking), abs=1e-3
    )
    assert answer["threshold"] == pytest.approx(expected.threshold, abs=1e-3)


def test_the_reports_decisions_are_those_of_the_saved_model(robust_run, corpus, tmp_path):
    """Also for a clip that scores well but is too short, and for noise."""
    samples, rate = read_audio(corpus / "audio/test/talker01/test01.wav")
    clips = {"whole": samples, "short": samples[3000:9000], "noise": np.random.default_rng(0).normal(0, 0.05, 32000)}
    clips["stranger"] = read_audio(corpus / "audio/test/talker04/test01.wav")[0]
    (tmp_path / "clips").mkdir()
    for name, clip in clips.items():
        write_audio(tmp_path / f"clips/{name}.wav", clip, rate)
    exp, shared = robust_run / "exp/robust", ["--config", "conf/robust.conf", "--nj", 1]
    script("steps/prepare_data.sh", *shared, tmp_path / "data", tmp_path / "clips")
    script("steps/make_features.sh", *shared, "--check-speech", "true", tmp_path / "data", tmp_path / "feats")
    script("steps/extract_embeddings.sh", *shared, exp / "extractor", tmp_path / "feats", tmp_path / "xvectors")
    model = robust_run / "exp/models/robust"
    script(
        "steps/score.sh", *shared, "--calibration", model, exp / "robust/speakers", tmp_path / "xvectors", "t", tmp_path
    )
    lines = map(str.split, (tmp_path / "robust/t/asis/decisions").read_text().splitlines())
    decisions, recogniser = {key: speaker for key, speaker, _ in lines}, Recogniser(model)
    assert decisions == {
        key: recogniser.identify(tmp_path / f"clips/{key}.wav").speaker or "<unknown>" for key in clips
    }
    assert decisions["whole"] == "talker01" and decisions["short"] == decisions["noise"] == "<unknown>"
    claims = itertools.product(recogniser.speakers(), clips)
    accepted = {(name, key) for name, key in claims if recogniser.verify(name, tmp_path / f"clips/{key}.wav").accepted}
    assert read_scores(tmp_path / "robust/t/asis/accepted").keys() == accepted


@needs_kaldi
def test_kaldi_trains_its_own_plda_on_our_embeddings(robust_run, tmp_path):
    train = robust_run / "data/robust/xvectors/train"
    cut = f"copy-vector scp:{train}/xvector.scp ark,t:- | cut -d' ' -f1-13 | sed 's/$/ ]/' > {tmp_path}/small.ark"
    kaldi(f"{cut}; ivector-compute-plda ark:{train}/spk2utt ark:{tmp_path}/small.ark {tmp_path}/plda")
    assert (tmp_path / "plda").read_bytes().startswith(b"\0B<Plda>")


def test_without_background_it_works_and_says_what_it_cannot_do(corpus, tmp_path):
    arguments = ["--enroll", corpus / "enroll", "--test", corpus / "test", "--test-rooms", corpus / "rooms.tsv"]
    script("run.sh", *arguments, "--work", tmp_path / "one", "--nj", 1)
    results, report = read_results(tmp_path / "one"), (tmp_path / "one/exp/report/RESULTS.md").read_text()
    assert results["robust", "test", "asis", "id_error"] < 10
    assert not any(metric == "cllr" for *_, metric in results)
    assert "not log-likelihood ratios" in report and "cannot verify" in report
    file = corpus / "audio/test/talker01/test01.wav"
    assert (
        "no impostor speech"
        in farvoice("verify", tmp_path / "one/exp/models/robust", "talker01", file, status=2).stderr
    )

    script("run.sh", *arguments, "--work", tmp_path / "three", "--nj", 3, "--stop-stage", 6)
    assert_same_scores(all_scores(tmp_path / "three"), all_scores(tmp_path / "one"))

    script("run.sh", *arguments, "--work", tmp_path / "three", "--nj", 3, "--site", corpus / "background")
    assert read_results(tmp_path / "three")["robust", "test", "office", "id_error"] < 15
    site = records.load(tmp_path / "three/exp/robust/robust/site/office.npz", Site).embedding_offset
    system = ModelDir(tmp_path / "three/exp/models/robust").model.system
    close, office = (_vectors(tmp_path / "three/data/robust/xvectors/test/test" / name) for name in ("asis", "office"))
    moved = (office - close).mean(0)
    assert np.linalg.norm(moved - (site - system.site)) < 0.9 * np.linalg.norm(moved)  # it has learnt the room


def test_other_systems_and_embeddings_join_the_fusion(corpus, rng, tmp_path):
    voices = {f"talker0{number}": rng.standard_normal(16, np.float32) for number in range(1, 5)}
    for name in ("enroll", "test"):
        (out := tmp_path / "xvectors" / name).mkdir(parents=True)
        with writing_ark(out / "xvector.ark", out) as write:
            pairs = map(str.split, (corpus / name / "utt2spk").read_text().splitlines())
            lines = [
                f"{key} {write(key, voices[speaker] + rng.standard_normal(16, np.float32) / 4)}\n"
                for key, speaker in pairs
            ]
        (out / "xvector.scp").write_text("".join(lines))
    arguments = [
        "--config",
        "conf/rooms.conf",
        "--config",
        "conf/robust.conf",
        "--enroll",
        corpus / "enroll",
        "--test",
        corpus / "test",
    ]
    arguments += [
        "--embeddings",
        tmp_path / "xvectors",
        "--fuse",
        "baseline",
        "--num-rooms",
        1,
        "--work",
        tmp_path,
        "--nj",
        1,
    ]
    script("run.sh", *arguments)
    eer = {system: value for (system, *_, metric), value in read_results(tmp_path).items() if metric == "eer"}
    assert eer["embeddings"] == 0 and eer["fusion"] <= eer["robust"]
    assert "\tfusion\t" in (tmp_path / "exp/report/comparisons.tsv").read_text()
    assert "no such scores from this run" in refusal("run.sh", *arguments[2:])
    (out / "xvector.scp").write_text("".join(lines[1:]))
    assert "has no embedding of the utterance talker01-test01" in refusal("run.sh", *arguments)
