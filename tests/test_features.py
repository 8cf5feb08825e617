import kaldiio
import numpy as np
import pytest
import scipy.linalg
import scipy.signal
from helpers import ROOT, kaldi, needs_kaldi, script, write_files

from farvoice.audio.files import write_audio
from farvoice.features.cepstra import CepstraOptions, cepstra
from farvoice.features.mel_lpc import mel_lpc_cepstra
from farvoice.features.stream import Stream, StreamOptions, deltas, rasta
from farvoice.systems.frontend import FrontEnd
from farvoice.vad.energy import EnergyDetector


@needs_kaldi
@pytest.mark.parametrize(
    "options",
    [
        "",
        f"--config={ROOT}/conf/mfcc.conf",
        "--window-type=hamming --raw-energy=false --snip-edges=false --cepstral-lifter=0 --high-freq=-400",
        "--frame-length=21.34 --frame-shift=8 --remove-dc-offset=false --round-to-power-of-two=true --energy-floor=1e6",
    ],
)
def test_mfcc_equals_kaldi(options, speech, tmp_path):
    write_audio(tmp_path / "a.wav", speech, 16000)
    data = write_files(tmp_path / "data", wav_scp=f"a {tmp_path}/a.wav", utt2spk="a a")
    script("steps/make_features.sh", *options.split(), "--delta-order", 2, data, tmp_path / "feats")
    kaldi(
        f"compute-mfcc-feats --dither=0 {options} scp:{data}/wav.scp ark:- | add-deltas ark:- ark:{tmp_path}/theirs.ark"
    )
    kaldi(f"copy-feats scp:{tmp_path}/feats/feats.scp ark:{tmp_path}/ours.ark")
    ours, theirs = (dict(kaldiio.load_ark(str(tmp_path / f"{name}.ark")))["a"] for name in ("ours", "theirs"))
    assert ours.shape == theirs.shape
    assert (np.linalg.norm(ours - theirs, axis=1) / np.linalg.norm(theirs, axis=1)).max() < 1e-3


def test_deltas_of_a_ramp_are_its_slope():
    out = np.hstack(deltas(np.arange(20, dtype=np.float32)[:, None] * 3, 2, 2))
    np.testing.assert_allclose(out[4:-4], np.tile([3, 0], (12, 1)), atol=1e-5)


def test_rasta_is_the_published_filter_and_ignores_an_offset(rng):
    x = rng.standard_normal((200, 3), np.float32)
    centred = np.vstack([x, x[-1:], x[-1:]]) - x.mean(0)
    np.testing.assert_allclose(
        rasta(x), scipy.signal.lfilter([0.2, 0.1, 0, -0.1, -0.2], [1, -0.98], centred, 0)[2:], atol=1e-5
    )
    np.testing.assert_allclose(rasta(x + 50), rasta(x), atol=1e-4)


def test_mel_lpc_is_the_all_pole_model_of_the_warped_spectrum(speech):
    frame, warp, size = speech[8000:8256] * np.hamming(256).astype(np.float32) * 32768, 0.37, 4096
    warped = np.pi * np.arange(size + 1) / size
    linear = warped - 2 * np.arctan(warp * np.sin(warped) / (1 + warp * np.cos(warped)))
    r = np.fft.irfft(np.abs(np.exp(-1j * np.outer(linear, np.arange(256))) @ frame) ** 2)[:15]
    a = scipy.linalg.solve_toeplitz(r[:-1], r[1:])
    expected = 2 * np.fft.irfft(-np.log(np.abs(np.fft.rfft(np.r_[1, -a], 2 * size))))[1:20]
    np.testing.assert_allclose(mel_lpc_cepstra(frame[:, None].copy(), warp, 14, 20)[0, 1:], expected, atol=2e-3)


@pytest.mark.parametrize("kind", ["mfcc", "mel-lpc"])
def test_any_length_and_silence_give_finite_features(kind, speech):
    front_end = FrontEnd(
        [Stream(CepstraOptions(feature_type=kind), StreamOptions(delta_order=2, cms=True, rasta=True))],
        EnergyDetector(),
    )
    for samples in (speech[:0], speech[:80], speech[:400], np.zeros(8000, np.float32), np.ones(8000, np.float32)):
        heard = front_end(samples)
        assert heard.feats.shape == (max(0, (len(samples) - 400) // 160 + 1), 39)
        assert np.isfinite(heard.feats).all()
        assert not heard.voiced.any()


def test_gain_changes_neither_the_vad_nor_features_without_c0(speech):
    front_end = FrontEnd([Stream(CepstraOptions(use_energy=False), StreamOptions(static_c0=False))], EnergyDetector())
    loud, quiet = front_end(speech), front_end(speech / 100)
    assert 0.5 < loud.voiced.mean() < 0.9
    np.testing.assert_array_equal(loud.voiced, quiet.voiced)
    np.testing.assert_allclose(loud.feats, quiet.feats, atol=2e-2)


def test_long_signals_equal_their_pieces(speech):
    whole, options = np.tile(speech[:16000], 5), CepstraOptions()
    np.testing.assert_allclose(cepstra(whole, options)[0][300:398], cepstra(speech[:16000], options)[0], atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_spectra_equal_the_slow_way_at_any_size(seed):
    rng = np.random.default_rng(seed)
    options = CepstraOptions(
        sample_frequency=int(rng.choice([4000, 16000, 44100])),
        frame_length=rng.uniform(8, 70),
        frame_shift=rng.uniform(3, 40),
        round_to_power_of_two=seed % 4 > 0,
        num_mel_bins=6,
        num_ceps=5,
        use_energy=False,
    )
    x = rng.uniform(-0.5, 1, options.window_size + rng.integers(70 * options.hop)).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(32768 * x.astype(float), options.window_size)[:: options.hop]
    frames = frames - frames.mean(1, keepdims=True)
    shaped = (frames - 0.97 * np.column_stack([frames[:, 0], frames[:, :-1]])) * options.framing.window
    filters = options.filterbank[0]
    bands = np.abs(np.fft.rfft(shaped, options.fft_size)[:, : filters.shape[1]]) ** 2 @ filters.T
    ours, energy = cepstra(x, options)
    np.testing.assert_allclose(ours, scipy.fft.dct(np.log(bands), norm="ortho")[:, :5] * options.lifter, atol=2e-3)
    np.testing.assert_allclose(energy, np.log(np.square(frames).sum(1)), atol=1e-4)
