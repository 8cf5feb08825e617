"""The back end of a pretrained network: its parts against references, its recipe, and the file that is shipped."""

import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from helpers import refusal, script
from sklearn.linear_model import Ridge
from tiny_networks import write_networks

from farvoice import records
from farvoice.acoustics.degrade import Degradation
from farvoice.scoring.back_end import BackEnd
from farvoice.scoring.nuisance import Nuisance, unit_length
from farvoice.scoring.population import Population
from farvoice.systems.neural import PACKAGED_BACK_END, PackagedBackEnd

RATE = 16000


def _degraded(rng, people, copies=10, dim=24):
    """Each embedding's clean voice, and the embedding: shorter, and moved along three directions."""
    channels = np.random.default_rng(1).standard_normal((3, dim))
    clean = rng.standard_normal((people, dim)).repeat(copies, 0)
    heard = 0.7 * clean + rng.standard_normal((len(clean), 3)) @ channels + 0.3 * rng.standard_normal(clean.shape) + 2
    return clean, heard.astype(np.float32)


def _decibels(x):
    return 10 * np.log10(np.mean(np.square(x)))


def test_the_regression_gives_the_cosines_of_scikit_learns_ridge(rng):
    clean, heard = _degraded(rng, 300)
    x, y = heard - heard.mean(0), clean - clean.mean(0)
    y *= np.sum(x * y) / np.sum(y * y)
    expected = unit_length(x + Ridge(3 * len(x) * x.var()).fit(x, y - x).predict(x))[::30]
    found = Nuisance.regress(heard, clean)(heard[::30])
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-3)


@pytest.mark.parametrize("people", [2, 20, 300])
def test_the_regression_helps_other_people_however_few_it_has_heard(rng, people):
    clean, heard = _degraded(rng, people)
    nuisance, unseen, speakers = Nuisance.regress(heard, clean), _degraded(rng, 50)[1], np.arange(50).repeat(10)

    def separation(vectors):
        scores, same = vectors @ vectors.T, speakers[:, None] == speakers
        return (scores[same].mean() - scores[~same].mean()) / scores[~same].std()

    assert separation(nuisance(unseen)) > separation(unit_length(unseen - nuisance.centre))


def test_the_population_normalises_as_t_norm_does_with_everyone(rng):
    people = unit_length(rng.standard_normal((5000, 8)) * np.geomspace(1, 0.3, 8))
    population, tests = Population.fit(people, np.ones(len(people))), unit_length(rng.standard_normal((6, 8)))
    np.testing.assert_allclose(population.of_tests(tests, np.ones(6))[1], (tests @ people.T).std(1), rtol=0.02)


def test_a_short_embedding_scores_less_and_a_long_one_gains_little(rng):
    voices = rng.standard_normal((100, 8)).astype(np.float32)
    plain = BackEnd.cosine(np.zeros(8, np.float32))
    back_end = BackEnd(plain.nuisances, population=Population.fit(unit_length(voices), np.ones(100)))
    tests = back_end.project_tests(np.array([[0], [0.25], [1], [100]], np.float32) * unit_length(voices[0]))
    nothing, short, usual, long = back_end.score(tests, back_end.project_voices(voices[:1]))[:, 0]
    assert nothing == 0 and short == pytest.approx(usual / 2, rel=1e-3) and usual < long < 1.2 * usual


def test_the_impostor_limit_is_a_fixed_cosine_once_the_decoys_direction_is_taken_out(rng):
    population, seconds = Population(np.eye(100) / 100, 1.0), np.full(300, 3.0)
    tests, voices, decoys = (unit_length(rng.standard_normal((n, 100)) + 1) for n in (300, 4, 4))
    passed = tests @ voices.T > population.impostor_cosines(tests, seconds, voices, decoys)
    limit = population.impostor_cosines(tests, seconds, voices, 0 * decoys)[0, 0]
    for voice, decoy, found in zip(voices, decoys, passed.T, strict=True):
        rest = scipy.linalg.null_space(decoy[None])
        np.testing.assert_array_equal(found, unit_length(tests @ rest) @ unit_length(voice @ rest) > limit)
    assert 0 < passed.mean() < (tests @ voices.T > limit).mean() / 2


@pytest.mark.parametrize("babble", [False, True])
def test_noise_has_the_stated_snr(rng, babble):
    x = rng.standard_normal(RATE, np.float32)
    noise = Degradation(noise=1.0, snr=(7.0, 7.0), babble=babble)(x, RATE, rng) - x
    assert _decibels(x) - _decibels(noise) == pytest.approx(7, abs=0.01)
    assert abs(np.corrcoef(x, noise)[0, 1]) < 0.1


@pytest.mark.parametrize("rate", [16000, 48000])
def test_a_narrow_band_has_its_edges_in_hertz_at_any_rate(rng, rate):
    x = rng.standard_normal(2 * rate, np.float32)
    hertz, power = scipy.signal.welch(Degradation(band=1.0)(x, rate, rng), rate, nperseg=rate // 50)
    gains = 10 * np.log10(power / scipy.signal.welch(x, rate, nperseg=rate // 50)[1])
    assert np.abs(gains[(hertz > 900) & (hertz < 2200)]).max() < 1 and gains[hertz > 7500].max() < -15


def test_each_stretch_gets_another_room_and_keeps_its_level(rng):
    x = np.tile(rng.standard_normal(RATE, np.float32), 3) * np.float32([1, 0, 0.1]).repeat(RATE)
    loud, silent, quiet = Degradation(room=1.0, noise=1.0, babble=True, redraw=1.0)(x, RATE, rng).reshape(3, -1)
    assert _decibels(loud) - _decibels(quiet) == pytest.approx(20, abs=0.01) and not silent.any()
    assert np.corrcoef(loud, quiet)[0, 1] < 0.9


def test_the_recipe_makes_the_same_file_with_any_number_of_jobs(corpus, tmp_path):
    recipe, tiny = "local/train_packaged_back_end.sh", {"FARVOICE_MODELS": str(write_networks(tmp_path / "networks"))}
    for jobs in (1, 2):
        script(recipe, "--nj", jobs, tmp_path / str(jobs), corpus / "background", corpus / "enroll", env=tiny)
    one, two = (tmp_path / jobs / "packaged" / PACKAGED_BACK_END.name for jobs in "12")
    assert one.read_bytes() == two.read_bytes()
    assert records.load(one, PackagedBackEnd).back_end.population
    assert "has no calibration" in refusal(recipe, "--nj", 1, tmp_path / "few", corpus / "enroll", env=tiny)


def test_the_shipped_back_end_is_small_and_holds_nobodys_embedding():
    back_end = records.load(PACKAGED_BACK_END, PackagedBackEnd).back_end
    assert PACKAGED_BACK_END.stat().st_size < 5_000_000 and back_end.cohort is None and back_end.population
