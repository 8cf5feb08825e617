import numpy as np
import pyroomacoustics as pra
import pytest
import rir_generator
import scipy.fft
import scipy.signal

from farvoice.acoustics.decay import measure_rt60
from farvoice.acoustics.degrade import fast_length
from farvoice.acoustics.images import METHODS, image_response
from farvoice.acoustics.rooms import Room, simulate, training_rooms
from farvoice.acoustics.signals import Condition, Player, Position, Reverberator, Source, power
from farvoice.errors import FarvoiceError

SIZE, SOURCE, MICS = np.array([4.0, 5, 2.7]), np.array([1.1, 1.7, 1.3]), np.array([[2.9, 3.6, 1.1], [3.0, 3.5, 1.2]])


def difference_db(ours, reference):
    return 10 * np.log10(np.sum((ours - reference) ** 2) / np.sum(reference**2))


@pytest.mark.parametrize("method", ["lehmann", "peterson"])
def test_fractional_delay_methods_match_pyroomacoustics(method):
    pra.constants.set("rir_hpf_enable", False)
    try:
        room = pra.ShoeBox(SIZE, fs=16000, materials=pra.Material(1 - 0.85**2), max_order=40)
        room.add_source(SOURCE)
        room.add_microphone_array(MICS.T)
        room.image_source_model()
        if method == "lehmann":
            room.sources[0].damping *= (-1.0) ** room.sources[0].orders
        room.compute_rir()
    finally:
        pra.constants.set("rir_hpf_enable", True)
    ours = image_response(SIZE, SOURCE, MICS, 0.85, 0.2, 16000, method)
    for channel in range(2):
        assert difference_db(ours[:3100, channel], room.rir[channel][0][40:3140] / (4 * np.pi)) < -45


def test_default_method_matches_rir_generator_with_negative_coefficients():
    reference = rir_generator.generate(343, 16000, MICS, SOURCE, SIZE, beta=[-0.8] * 6, nsample=1600, hp_filter=False)
    assert difference_db(image_response(SIZE, SOURCE, MICS, 0.8, 0.1, 16000, "lehmann")[:1500], reference[:1500]) < -20


def test_allen_berkley_matches_a_slow_sum():
    train = np.zeros(1000)
    for cell in np.ndindex(13, 13, 13):
        n = np.array(cell) - 6
        distance = np.linalg.norm(n * SIZE + np.where(n % 2, SIZE - SOURCE, SOURCE) - MICS[0])
        if distance < 343 * 0.04:
            train[round(distance * 16000 / 343)] += 0.8 ** np.abs(n).sum() / (4 * np.pi * distance)
    w = 2 * np.pi * 100 / 16000
    zeros, poles = [1, np.exp(-w)], np.exp(-w + np.array([1j, -1j]) * w)
    expected = scipy.signal.lfilter(np.poly(zeros), np.poly(poles).real, train)[:640]
    np.testing.assert_allclose(
        image_response(SIZE, SOURCE, MICS[:1], 0.8, 0.04, 16000, "allen-berkley")[:, 0], expected, atol=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_anechoic_peak(method):
    room = Room(np.array([6.0, 6, 3]), np.array([1.0, 1, 1]), np.array([[3.14375, 1, 1]]), coefficient=0.0)
    response = simulate(room, 16000, method)[0][:, 0]
    assert response.argmax() == 100
    assert response[100] == pytest.approx(0.03712, abs=1e-5)


@pytest.mark.parametrize(("size", "rt60"), [((10, 8, 3), 0.9), ((4, 5, 2.7), 0.15), ((4, 5, 2.7), 0.6)])
def test_requested_rt60_is_met_as_pyroomacoustics_measures_it(size, rt60):
    response = simulate(Room(np.array(size, float), SOURCE, MICS, rt60=rt60), 16000)[0][:, 0]
    assert measure_rt60(response, 16000) == pytest.approx(rt60, rel=0.02)
    assert pra.experimental.measure_rt60(response, 16000, decay_db=30) == pytest.approx(rt60, rel=0.08)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rt60": 300.0}, "RT60 must be"),
        ({"mics": np.array([[9.0, 1, 1]])}, "microphone at .* outside"),
        ({"corners": np.array([[0, 0], [4, 5], [4, 0], [0, 5.0]])}, "walls .* cross"),
        ({"size": np.array([4000.0, 5, 3])}, "each side"),
        ({"rt60": None, "coefficient": 0.9999}, "past the limit"),
        ({"coefficient": 0.5}, "exactly one"),
        ({"corners": np.array([[0, 0], [4, 0], [0, 5.0]])}, "microphone at .* outside"),
    ],
)
def test_impossible_rooms_are_refused_when_described(change, message):
    with pytest.raises(FarvoiceError, match=message):
        Room(**{"size": SIZE, "source": SOURCE, "mics": MICS, "rt60": 0.5} | change)


def test_materials_and_floor_plans():
    soft, hard = (
        simulate(Room(SIZE, SOURCE, MICS, materials=[name]), 16000)[0]
        for name in ("panel_fabric_covered_6pcf", "wooden_lining")
    )
    assert measure_rt60(soft[:, 0], 16000) < measure_rt60(hard[:, 0], 16000)
    corners = np.array([[0, 0], [4, 0], [4, 5], [2, 5], [2, 3], [0, 3.0]])
    room = Room(SIZE, SOURCE, MICS, coefficient=0.7, corners=corners)
    response = simulate(room, 16000)[0]
    assert np.abs(response[:135, 0]).argmax() == round(np.linalg.norm(SOURCE - MICS[0]) / 343 * 16000)
    np.testing.assert_array_equal(response, simulate(room, 16000)[0])


def test_training_rooms_resemble_the_test_room(rng):
    near = training_rooms(6, SIZE, 0.5, (0.8, 0.92), rng)
    assert all((np.abs(room.size / SIZE - 1) <= 0.15).all() for room in near)
    assert near[0].rt60 < 0.5 < near[-1].rt60
    generic = training_rooms(6, None, None, (0.8, 0.92), rng)
    np.testing.assert_allclose([room.coefficient for room in generic], np.linspace(0.8, 0.92, 6))


def test_reverberator_is_convolution(rng):
    for samples, taps in [(1, 1), (50, 3000), (1024, 512), (70000, 777)]:
        x, response = rng.standard_normal(samples, np.float32), rng.standard_normal((taps, 2), np.float32)
        expected = scipy.signal.fftconvolve(x[:, None].astype(float), response, axes=0)[:samples]
        np.testing.assert_allclose(Reverberator(response)(Source(x)), expected, atol=1e-3)


def test_a_response_at_another_rate_and_after_silence_gives_the_same_speech(speech):
    response = image_response(SIZE, SOURCE, MICS[:1], 0.8, 0.3, 16000, "lehmann")
    late = np.pad(scipy.signal.resample_poly(response, 3, 1), ((48000, 0), (0, 0))).astype(np.float32)
    one, other = (
        Player(Condition("r", [Position("r", *r)]), 16000)(Source(speech))[:, 0]
        for r in ((response, 16000), (late, 48000))
    )
    assert scipy.signal.correlate(one, other).max() / (one @ one) > 0.98
    assert power(one) == pytest.approx(power(speech), rel=1e-3)


def test_noise_meets_its_snr_and_is_repeatable(speech, rng):
    player = Player(
        Condition("n", snr=10.0, noise=rng.standard_normal(5000, np.float32), noise_rate=8000, pad=1.0), 16000
    )
    noisy = player(Source(speech))[:, 0]
    assert 10 * np.log10(power(speech) / power(noisy - np.pad(speech, 16000))) == pytest.approx(10, abs=0.01)
    np.testing.assert_array_equal(noisy, player(Source(speech))[:, 0])


def test_fast_lengths_are_scipys(rng):
    for least in [*range(1, 70), *rng.integers(70, 10**8, 100).tolist()]:
        assert fast_length(least) == scipy.fft.next_fast_len(least, True)
