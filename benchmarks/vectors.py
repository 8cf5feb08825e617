"""Each use of our vector code and FFT, timed again with NumPy and SciPy in their place, on ten minutes of speech.

Our times leave out start-up, which flatters both versions alike.
"""

import io
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout

import numpy as np
import soundfile
from harness import RATE, Bench, best_of, has_kaldi, row, run
from kernels import features_on_disk, hmm_passes
from numpy_versions import in_place_of_vectors

from farvoice.features.cepstra import CepstraOptions, cepstra
from farvoice.files import write_lines
from farvoice.kaldi.ark import ArkReader
from farvoice.kaldi.dubm import write_dubm
from farvoice.models import adapted
from farvoice.models.estimate import map_update, train_gmm
from farvoice.recipe.single import step_command

SECONDS = 600


def _compare(work: str, ours: Callable[[], object], peer: str = "", theirs: float | None = None) -> None:
    expected, with_vectors = ours(), best_of(ours, 2)
    with in_place_of_vectors():
        np.testing.assert_allclose(ours(), expected, rtol=1e-3, atol=0.05)
        with_numpy = best_of(ours, 2)
    ratio = f", a ratio of {theirs / with_numpy:.1f}" if theirs else ""
    row(work, with_vectors, peer, theirs, f"with NumPy {with_numpy:.3g}{ratio}")


def _mfcc(bench: Bench) -> None:
    data, pieces = bench.fresh("audio"), np.split(bench.speech(SECONDS), SECONDS // 10)
    for number, piece in enumerate(pieces):
        soundfile.write(data / f"{number}.wav", piece, RATE, "PCM_16")
    keys = [f"r{number:03d}" for number in range(6 * len(pieces))]
    write_lines(data / "wav.scp", (f"{key} {data}/{number % len(pieces)}.wav" for number, key in enumerate(keys)))
    write_lines(data / "utt2spk", (f"{key} s" for key in keys))

    def ours() -> np.ndarray:
        out = bench.fresh("feats")
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            step_command(["make_features", "--nj=1", str(data), str(out)])
        return ArkReader()((out / "feats.scp").read_text().split()[1])

    theirs = run(f"compute-mfcc-feats --dither=0 scp:{data}/wav.scp ark:{data}/kaldi.ark").cpu
    _compare("MFCC from files, an hour", ours, "Kaldi", theirs)
    options = CepstraOptions(feature_type="mel-lpc", frame_length=21.34)
    _compare("Mel-LPC cepstra", lambda: [cepstra(piece, options)[0] for piece in pieces])


def _mixtures(bench: Bench, size: int) -> None:
    x, _ = features_on_disk(bench, SECONDS)
    out, ubm, pieces = bench.scratch / "gmm", train_gmm(x[::2].copy(), size, 0.01, 2), np.split(x, SECONDS // 10)
    write_dubm(out / "ubm", ubm)
    run(f"cd {out}; gmm-gselect --n=30 ubm ark:feats.ark ark:select")
    theirs = run(f"cd {out}; gmm-global-acc-stats --gselect=ark:select ubm ark:feats.ark stats").cpu
    _compare(f"EM pass, {size} x 40", lambda: ubm.accumulate(pieces).loglik, "Kaldi, stored top 30", theirs)
    select = run(f"cd {out}; gmm-gselect --n=5 ubm ark:feats.ark ark:select").cpu
    each = run(f"cd {out}; gmm-global-get-frame-likes --average --gselect=ark:select ubm ark:feats.ark ark:likes").cpu
    differences = [adapted.difference(ubm, map_update(ubm, ubm.accumulate([piece]), 16)) for piece in pieces[:5]]
    for count in (5, 250):
        table = adapted.stack(differences * (count // 5))
        _compare(
            f"Top-5 scores of {count} models of {size}",
            lambda table=table: adapted.Selection.best(ubm, x, 5).adapted_means(table, np.full(len(pieces), 1000)),
            "Kaldi, from one model's time",
            select + count * each,
        )


def vectors(bench: Bench) -> None:
    if has_kaldi():
        _mfcc(bench)
        for size in (1024, 2048):
            _mixtures(bench, size)
    for work, (ours, theirs) in hmm_passes(bench).items():
        _compare(work, ours, "hmmlearn", best_of(theirs, 1))


BENCHMARKS = [vectors]
