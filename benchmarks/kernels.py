"""The numerical kernels, warm, against each peer's."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace

import kaldi_native_fbank
import numpy as np
import pyroomacoustics as pra
import rir_generator
import scipy.fft
from harness import RATE, Bench, best_of, has_kaldi, row, run
from hmmlearn.hmm import GMMHMM
from sklearn.mixture import GaussianMixture

from farvoice.acoustics.images import image_response
from farvoice.acoustics.localise import area_weights, cross_phases, template
from farvoice.acoustics.signals import Reverberator, Source
from farvoice.features.cepstra import CepstraOptions, cepstra
from farvoice.features.stream import deltas
from farvoice.kaldi.ark import writing_ark
from farvoice.kaldi.datadir import Utterance
from farvoice.kaldi.dubm import read_dubm, write_dubm
from farvoice.models import adapted
from farvoice.models.estimate import map_update, ml_update, train_gmm
from farvoice.models.gmm import Gmm
from farvoice.models.hmm import Edge, HmmSet, chain
from farvoice.models.lattice import viterbi
from farvoice.training.statistics import View
from farvoice.workdir.feature_dirs import SpeechReader

ROOMS = [((3, 3.45, 2.6), 0.8, 0.3), ((6, 5, 3), 0.9, 0.7), ((8, 6, 3), 0.92, 1.0)]
OTHER_ROOMS = [((1.5, 2, 2.2), 0.7, 0.1), ((30, 20, 10), 0.85, 2.0)]


def pyroom_response(size: np.ndarray, coefficient: float, seconds: float) -> np.ndarray:
    """At the order that pyroomacoustics' inverse_sabine takes to cover so many seconds."""
    radius = min(a * b / math.hypot(a, b) for a, b in zip(size, np.roll(size, 1), strict=True))
    room = pra.ShoeBox(
        size, fs=RATE, materials=pra.Material(1 - coefficient**2), max_order=math.ceil(343 * seconds / radius - 1)
    )
    room.add_source(size * 0.31)
    room.add_microphone(size * [0.7, 0.6, 0.45])
    room.image_source_model()
    room.sources[0].damping *= 1 - 2 * (room.sources[0].orders % 2)
    room.compute_rir()
    return room.rir[0][0][40 : 40 + round(seconds * RATE)] / (4 * np.pi)


def _room(sides: tuple[float, ...], coefficient: float, seconds: float) -> float:
    size = np.array(sides, float)
    source, mics = size * 0.31, size[None] * [0.7, 0.6, 0.45]

    def ours() -> np.ndarray:
        return image_response(size, source, mics, coefficient, seconds, RATE, "lehmann")[:, 0]

    reference = pyroom_response(size, coefficient, seconds)
    difference = 10 * np.log10(np.sum((ours()[: len(reference)] - reference) ** 2) / np.sum(reference**2))
    assert difference < -45, difference
    mine, theirs = best_of(ours, 5), best_of(lambda: pyroom_response(size, coefficient, seconds))
    slow = best_of(
        lambda: rir_generator.generate(343, RATE, mics, source, size, [-coefficient] * 6, nsample=len(reference)), 0
    )
    work = f"Response, {' x '.join(map(str, sides))} m, {seconds} s"
    row(work, mine, "pyroomacoustics", theirs, f"differs by {difference:.0f} dB; rir-generator {slow:.2g}")
    return theirs / mine


def responses(bench: Bench) -> None:
    pra.constants.set("rir_hpf_enable", False)
    ratios = [_room(*room) for room in ROOMS]
    print(f"| Those three, geometric mean | | pyroomacoustics | | {np.exp(np.log(ratios).mean()):.1f} | |")
    for room in OTHER_ROOMS:
        _room(*room)


def mfcc_in_memory(bench: Bench) -> None:
    pieces, options = np.split(bench.speech(1800), 180), kaldi_native_fbank.MfccOptions()
    options.frame_opts.dither = 0
    scaled = [(piece * 32768).tolist() for piece in pieces[:18]]

    def theirs(samples: list[float]) -> np.ndarray:
        online = kaldi_native_fbank.OnlineMfcc(options)
        online.accept_waveform(RATE, samples)
        online.input_finished()
        return np.array([online.get_frame(frame) for frame in range(online.num_frames_ready)])

    ours = CepstraOptions()
    np.testing.assert_allclose(cepstra(pieces[0], ours)[0], theirs(scaled[0]), atol=0.05)
    mine = 2 * best_of(lambda: [cepstra(piece, ours) for piece in pieces])
    peer = 20 * best_of(lambda: list(map(theirs, scaled)))
    block = np.ones((128, 512), np.float32)
    limit = best_of(lambda: [scipy.fft.rfft(block).shape for _ in range(360_000 // 128)])
    row("MFCC in memory, an hour", mine, "kaldi-native-fbank", peer, f"{mine / limit:.2f} x SciPy's bare FFTs")


def _product_limit(frames: int, inner: int, columns: int) -> float:
    """The time of so much float32 matrix product, at the rate of a large square one."""
    square = np.ones((1500, 1500), np.float32)
    return best_of(lambda: square @ square) * frames * inner * columns / 1500**3


def features_on_disk(bench: Bench, seconds: int) -> tuple[np.ndarray, list[Utterance]]:
    x, out = cepstra(bench.speech(seconds + 0.02), CepstraOptions(num_ceps=40, num_mel_bins=40))[0], bench.fresh("gmm")
    with writing_ark(out / "feats.ark", out) as write:
        return x, [
            Utterance(f"u{n}", "s", "r", tables={"feats.scp": write(f"u{n}", piece)})
            for n, piece in enumerate(np.split(x, seconds // 10))
        ]


def _em_pass(bench: Bench, x: np.ndarray, utterances: list[Utterance], size: int) -> None:
    out, gmm = bench.scratch / "gmm", train_gmm(x[::4].copy(), size, 0.01, 2)
    write_dubm(out / f"{size}.dubm", gmm)
    mine = best_of(lambda: gmm.accumulate(map(View(), map(SpeechReader(), utterances))))
    run(f"gmm-gselect --n=30 {out}/{size}.dubm ark:{out}/feats.ark ark:{out}/select")
    theirs = run(
        f"gmm-global-acc-stats --gselect=ark:{out}/select {out}/{size}.dubm ark:{out}/feats.ark {out}/stats"
    ).cpu
    alike = "--min-gaussian-occupancy=0 --min-gaussian-weight=0 --min-variance=0.01 --remove-low-count-gaussians=false"
    run(f"gmm-global-est {alike} {out}/{size}.dubm {out}/stats {out}/next")
    pruned, exact = ml_update(gmm, gmm.accumulate([x]), 0.01), ml_update(gmm, gmm.accumulate([x], 60.0), 0.01)
    assert abs(pruned.logliks(x[::9]).mean() - read_dubm(out / "next").logliks(x[::9]).mean()) < 0.02
    for _ in range(3):
        pruned = ml_update(pruned, pruned.accumulate([x]), 0.01)
        exact = ml_update(exact, exact.accumulate([x], 60.0), 0.01)
    gap = abs(exact.logliks(x).mean(dtype=float) - pruned.logliks(x).mean(dtype=float))
    note = (
        f"{mine / _product_limit(len(x), 81, size):.2f} x the product; {gap:.4f} a frame from exact EM after 4 passes"
    )
    row(f"EM pass, {size} x 40, an hour", mine, "Kaldi, stored top 30", theirs, note)


def _top_five(bench: Bench, x: np.ndarray, count: int) -> None:
    out, ubm = bench.scratch / "gmm", read_dubm(bench.scratch / "gmm/1024.dubm")
    models = [map_update(ubm, ubm.accumulate([piece]), 16) for piece in np.array_split(x, 100)[:count]]
    differences = [adapted.difference(ubm, model) for model in models] * max(1, count // 100)

    def ours() -> np.ndarray:
        tables = [adapted.stack(differences[first : first + 256]) for first in range(0, count, 256)]
        selections = (adapted.Selection.best(ubm, batch, 5) for batch in np.split(x, 12))
        return np.vstack([np.hstack([s.adapted_means(t, np.full(30, 1000)) for t in tables]) for s in selections])

    write_dubm(out / "speaker", models[0])
    select = run(f"gmm-gselect --n=5 {out}/1024.dubm ark:{out}/feats.ark ark:{out}/select").cpu
    score = f"cd {out}; gmm-global-get-frame-likes --average --gselect=ark:select speaker ark:feats.ark ark,t:likes"
    each = min(run(score).cpu for _ in range(3))
    np.testing.assert_allclose(ours()[:, 0], np.loadtxt(out / "likes", usecols=1), rtol=2e-4)
    mine, limit = best_of(ours, 2), _product_limit(len(x), 81, 1024) + _product_limit(5 * len(x), 41, count)
    note = f"{mine / limit:.2f} x the products; Kaldi's is extrapolated from one model"
    row(f"Top-5 scores of {count} models, an hour", mine, "Kaldi", select + count * each, note)


def mixtures(bench: Bench) -> None:
    if has_kaldi():
        x, utterances = features_on_disk(bench, 3600)
        for size in (64, 1024, 2048):
            _em_pass(bench, x, utterances, size)
        for count in (5, 600, 1000):
            _top_five(bench, x, count)


def _paper_three_features(bench: Bench, seconds: float) -> np.ndarray:
    static = cepstra(bench.speech(seconds + 0.02), CepstraOptions(use_energy=False))[0]
    return np.hstack([static, *deltas(static, 1, 2)])


def speaker_gmms(bench: Bench) -> None:
    speakers = np.split(_paper_three_features(bench, 45 * 20), 20)

    def theirs() -> list[GaussianMixture]:
        with warnings.catch_warnings(action="ignore"):
            settings = {"covariance_type": "diag", "max_iter": 10, "tol": 0, "reg_covar": 0.01, "random_state": 0}
            return [GaussianMixture(75, **settings).fit(x) for x in speakers]

    def ours() -> list[Gmm]:
        return [train_gmm(x, 75, 0.01, 10) for x in speakers]

    gap = np.mean(
        [mine.logliks(x).mean() - peer.score(x) for mine, peer, x in zip(ours(), theirs(), speakers, strict=True)]
    )
    assert gap > -0.3, gap
    row(
        "20 speaker GMMs: codebook and 10 passes",
        best_of(ours),
        "scikit-learn",
        best_of(theirs, 1),
        f"ours fit {gap:+.2f} a frame",
    )


def hmm_passes(bench: Bench) -> dict[str, tuple[Callable[[], float], Callable[[], object]]]:
    """Our function and hmmlearn's for each kind of pass over ten minutes of speech."""
    x, unit = _paper_three_features(bench, 600), chain(range(19), "R2")
    inner, utterances = unit.transitions[1:-1, 1:-1], np.split(x, 60)
    inner[-1, 0] = 0.4
    inner /= inner.sum(1, keepdims=True)
    unit.transitions[1:-1, -1] = 1  # hmmlearn's paths may end anywhere
    gmm = replace(train_gmm(x, 38, 0.01, 3), weights=np.full(38, 0.5), starts=np.arange(20) * 2)
    hmm = HmmSet({"loop": unit}, gmm)
    network = hmm.compile([Edge(0, 1, "loop")])

    def reference() -> GMMHMM:
        model = GMMHMM(19, 2, covariance_type="diag", n_iter=1, init_params="", implementation="scaling")
        model._init = lambda *arguments: (model._init_covar_priors(), model._fix_priors_shape())  # not its k-means
        model.n_features, model.startprob_, model.transmat_ = 26, np.eye(19)[0], inner.copy()
        model.weights_, model.means_, model.covars_ = (
            a.reshape(19, 2, *a.shape[1:]).copy() for a in (gmm.weights, gmm.means, gmm.covariances)
        )
        return model

    def baum_welch() -> float:
        stats, _ = hmm.accumulate((network, frames) for frames in utterances)
        replace(hmm.with_transitions(stats.transitions), gmm=ml_update(gmm, stats.emissions, 0.01))
        return stats.emissions.loglik

    def decode() -> float:
        return sum(viterbi(network.graph, gmm.logliks(frames))[1].sum() for frames in utterances)

    lengths = [1000] * 60
    np.testing.assert_allclose(
        [baum_welch(), decode()], [reference().score(x, lengths), reference().decode(x, lengths)[0]], rtol=1e-5
    )
    return {
        "Baum-Welch pass, 19 states x 2": (baum_welch, lambda: reference().fit(x, lengths)),
        "Viterbi, 19 states x 2": (decode, lambda: reference().decode(x, lengths)),
    }


def hmms(bench: Bench) -> None:
    for work, (ours, theirs) in hmm_passes(bench).items():
        row(f"{work}, an hour", 6 * best_of(ours), "hmmlearn", 6 * best_of(theirs, 1))


def localisation(bench: Bench) -> None:
    angles, centre = np.arange(12) * np.pi / 6, np.array([4, 3, 1.4])
    mics = centre + np.vstack([0.048 * np.eye(3), -0.048 * np.eye(3), np.zeros(3)])
    sources = centre + 1.8 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    rooms = [Reverberator(image_response(np.array([9, 6, 2.7]), s, mics, 0.8, 0.4, RATE, "lehmann")) for s in sources]
    calibration, test = np.split(bench.speech(23), [20 * RATE])
    templates = np.array([template(cross_phases(room(Source(calibration)))) for room in rooms])
    heard, srp = [room(Source(test)) for room in rooms], pra.doa.SRP((mics - centre).T[:2], RATE, 256, azimuth=angles)

    def theirs() -> list[int]:
        found = []
        for x in heard:
            spectra = pra.transform.stft.analysis(x, 256, 128, pra.hann(256)).transpose(2, 1, 0)
            srp.locate_sources(spectra, freq_bins=np.arange(2, 125))
            found.append(srp.grid.values.argmax())
        return found

    def ours() -> list[int]:
        return [area_weights(cross_phases(x), templates).argmax() for x in heard]

    right = [int((np.array(locate()) == np.arange(12)).sum()) for locate in (ours, theirs)]
    assert right[0] >= right[1]
    note = f"right in {right[0]} of 12; the peer in {right[1]}"
    row("Locating 12 talkers, 3 s, 7 microphones", best_of(ours), "pyroomacoustics SRP-PHAT", best_of(theirs), note)


BENCHMARKS = [responses, mfcc_in_memory, mixtures, speaker_gmms, hmms, localisation]
