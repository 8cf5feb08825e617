"""The back end of a pretrained network: its parts against references, its recipe, and the file that is shipped."""

import numpy as np
import pytest
import scipy.signal
from helpers import refusal, script
from sklearn.covariance import EmpiricalCovariance
from tiny_networks import write_networks

from farvoice import records
from farvoice.acoustics.degrade import Degradation
from farvoice.acoustics.distortions import KINDS
from farvoice.embeddings.base import Embedding
from farvoice.scoring.back_end import BackEnd, Projected
from farvoice.scoring.network_nuisance import network_nuisance
from farvoice.scoring.nuisance import Nuisance, unit_length
from farvoice.scoring.population import Population
from farvoice.systems.base import Decoys
from farvoice.systems.neural import PACKAGED_BACK_END, PackagedBackEnd
from farvoice.systems.neural_channel import NeuralChannel

RATE = 16000
DIM = 96
AXES = np.linalg.qr(np.random.default_rng(1).standard_normal((DIM, DIM)))[0]
HEARD, UNHEARD, CHILD = AXES[:3], AXES[3], AXES[4]
SPREAD = np.r_[np.full(5, 0.3), np.ones(DIM - 5)]  # ordinary voices have little of those directions


def _voices(rng, people):
    return (rng.standard_normal((people, DIM)) * SPREAD) @ AXES


def _said(rng, voices):
    """Embeddings of some words by each voice."""
    return (voices + 0.7 * _voices(rng, len(voices)) + 0.2).astype(np.float32)


def _trained(rng, people, children=0):
    """A back end that has heard four pieces of each person, as they are and through five random channels."""
    speakers, ordinary = np.arange(people + children).repeat(4), (np.arange(people + children) < people).repeat(4)
    pieces = _said(rng, _voices(rng, people + children)[speakers] + 8 * ~ordinary[:, None] * CHILD)
    degraded = pieces + 4 * rng.standard_normal((5, len(pieces), 3)) @ HEARD + 0.3 * rng.standard_normal(pieces.shape)
    nuisance = network_nuisance(np.float32([pieces, *degraded]), pieces[ordinary].mean(0), speakers, ordinary)
    return BackEnd([nuisance], population=Population.fit(nuisance, pieces[ordinary], speakers[ordinary]))


def _trials(rng, back_end, shared):
    """Of new people who all have `shared` in their embeddings: compensated tests and voices."""
    people = _voices(rng, 100) + shared
    return back_end.compensate(_said(rng, people)), back_end.compensate(np.float32(people + 0.2))


def _impostors(scores):
    return scores[~np.eye(len(scores), dtype=bool)]


def _decibels(x):
    return 10 * np.log10(np.mean(np.square(x)))


@pytest.mark.parametrize("people", [12, 40, 300])
def test_a_shared_channel_adds_little_to_impostors_however_few_people_were_heard(rng, people):
    back_end = _trained(rng, people)
    tests, voices = _trials(rng, BackEnd.cosine(back_end.centre), 8 * HEARD[0])
    assert _impostors(tests @ voices.T).mean() > 0.3
    tests, voices = _trials(rng, back_end, 8 * HEARD[0])
    assert _impostors(tests @ voices.T).mean() < 0.1 and np.sum(tests * voices, 1).mean() > 0.75


def test_other_voices_teach_the_back_end_what_they_have_in_common(rng):
    without, taught = (_trials(rng, _trained(rng, 200, children), 8 * CHILD) for children in (0, 30))
    assert _impostors(taught[0] @ taught[1].T).mean() < 0.1 < 0.3 < _impostors(without[0] @ without[1].T).mean()


def test_the_population_whitens_as_the_mahalanobis_distance_does(rng):
    embeddings, new = _said(rng, _voices(rng, 1000)), _said(rng, _voices(rng, 5))
    nuisance = Nuisance(embeddings.mean(0), 0.8 * np.float32(HEARD))
    population, centred = Population.fit(nuisance, embeddings, np.arange(1000)), new - nuisance.centre
    covariance = EmpiricalCovariance(assume_centered=True).fit(unit_length(embeddings - nuisance.centre)).covariance_
    products = centred @ np.linalg.solve(DIM * covariance + 0.3 * np.eye(DIM), centred.T)
    directions, rarity = population.whiten(nuisance(new))
    lengths = np.sqrt(products.diagonal())
    np.testing.assert_allclose(directions @ directions.T, products / np.outer(lengths, lengths), atol=1e-4)
    np.testing.assert_allclose(np.exp(rarity) * np.linalg.norm(nuisance.shrink(new), axis=1), lengths, rtol=1e-4)
    cosines = nuisance(embeddings) @ nuisance(embeddings).T
    assert population.deviation == pytest.approx(_impostors(cosines).std(), rel=0.01)


@pytest.mark.parametrize(("strength", "least_without"), [(0, 0), (5, 0.1)])
def test_the_limit_stops_impostors_on_a_channel_that_was_never_heard(rng, strength, least_without):
    back_end, shared = _trained(rng, 300), strength * UNHEARD
    channel, people = NeuralChannel(back_end, back_end.population), _voices(rng, 100)
    tests, voices = (back_end.compensate(np.float32(x + shared)) for x in (_said(rng, people), people + 0.2))
    decoys = np.float32(0.35 * people + 0.7 * _voices(rng, 100) + shared + 0.2)  # they keep a little of the voice
    measured = [
        channel.measure(voice, Decoys([[Embedding(decoy, 100, 1.0)]], list, list, 1.0, 0.0))
        for voice, decoy in zip(voices, decoys, strict=True)
    ]
    scores, usual = tests @ voices.T, 2.33 * back_end.population.deviation
    limits = channel.limits(Projected(tests, np.empty(0)), np.full(100, 3.0), np.array(measured))
    passed = scores > np.maximum(limits, usual)
    assert _impostors(passed).mean() < 0.025 and passed.diagonal().all()
    assert _impostors(scores > usual).mean() > least_without


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rate", "seconds"), [(16000, 0.01), (16000, 1.5), (44100, 1.1)])
def test_a_distortion_changes_the_sound_and_keeps_its_length_and_level(rng, kind, rate, seconds):
    count = round(rate * seconds)
    x = rng.standard_normal(count, np.float32) * np.linspace(0.001, 0.01, count, dtype=np.float32)
    for _ in range(12):
        heard = Degradation(distortion=kind)(x, rate, rng)
        assert heard.shape == x.shape and heard.dtype == x.dtype and heard.std() == pytest.approx(x.std(), rel=1e-3)
        assert not np.allclose(heard, x, atol=1e-5)
    assert not Degradation(distortion=kind)(0 * x, rate, rng).any()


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
        options = "--nj", jobs, "--other-voices", corpus / "test", "--leave-out", "overload"
        script(recipe, *options, tmp_path / str(jobs), corpus / "background", corpus / "enroll", env=tiny)
    one, two = (tmp_path / jobs / "packaged" / PACKAGED_BACK_END.name for jobs in "12")
    assert one.read_bytes() == two.read_bytes()
    assert records.load(one, PackagedBackEnd).back_end.population
    assert "has no calibration" in refusal(recipe, "--nj", 1, tmp_path / "few", corpus / "enroll", env=tiny)


def test_the_shipped_back_end_is_small_and_holds_nobodys_embedding():
    back_end = records.load(PACKAGED_BACK_END, PackagedBackEnd).back_end
    assert PACKAGED_BACK_END.stat().st_size < 5_000_000 and back_end.cohort is None and back_end.population
