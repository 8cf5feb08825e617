"""Train a diagonal universal background model on the speech frames of feature directories, into OUT/final.dubm.

The mixture grows by splitting. Early EM passes see only as many utterances as they need, and the last see all.

--init FILE   go on from this Kaldi diagonal GMM
--stream N    use only the front end's stream N, counted from 0
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.files import write_lines
from farvoice.jobs.runner import Runner
from farvoice.kaldi.dubm import read_dubm, write_dubm
from farvoice.models.estimate import ml_update, relative_floor, split
from farvoice.models.gmm import BEAM, MAX_GAUSSIANS
from farvoice.options import Options, option
from farvoice.settings import SeedOptions
from farvoice.training.statistics import View, accumulate_job, pooled_gaussian, split_for_em, total
from farvoice.workdir.feature_dirs import FeatureDir, all_utterances, inputs_of, stream_columns

_LEAST_UTTERANCES = 60


@dataclass(frozen=True)
class UbmOptions(Options):
    """The universal background model."""

    num_gauss: int = option(0, "Gaussians; 0 sizes the model to the data", 0, MAX_GAUSSIANS)
    max_gauss: int = option(1024, "the most Gaussians that sizing to the data gives", 1, MAX_GAUSSIANS)
    ubm_passes: int = option(1, "the last EM passes, which see all the data however much there is", 1, 1000)
    ubm_beam: float = option(BEAM, "posteriors this many nats below a frame's best are pruned; 60 is exact", 1, 60)
    ubm_floor: float = option(0.001, "variance floor, as a share of the data's variance", 1e-8, 1)

    def schedule(self, start: int, size: int) -> list[tuple[int, int | None]]:
        """For each pass: the Gaussians, and the frames that are enough for it; None is all."""
        passes: list[tuple[int, int | None]] = []
        while start < size:
            start = min(size, 4 * start)
            passes += [(start, max(30_000, 150 * start))] * 3
        return [*passes, *[(size, max(30_000, 300 * size))] * 4, *[(size, None)] * self.ubm_passes]

    def size(self, frames: float, speakers: int) -> int:
        """Among few speakers, spare Gaussians model the speakers themselves and spoil the ratio."""
        supported = max(1, min(frames / 75, max(16, speakers**2 / 2)))
        return self.num_gauss or min(self.max_gauss, 1 << int(np.log2(supported)))


def run(
    runner: Runner,
    out: Path,
    *data: Path,
    ubm: UbmOptions,
    random: SeedOptions,
    init: Path | None = None,
    stream: int | None = None,
) -> None:
    directories = FeatureDir.under(*data)
    output = runner.claim(out, inputs_of(directories, init), ubm, random, stream)
    if output is None:
        return
    utterances, view = all_utterances(directories), View(stream_columns(directories[0], stream))
    parts = split_for_em(runner, output, utterances)
    gmm, frames = pooled_gaussian(runner, parts, view)
    floor, rng = relative_floor(gmm, ubm.ubm_floor), np.random.default_rng(random.seed)
    copies = len(utterances) / len({utterance.id for utterance in utterances})  # the same speech in several rooms
    gmm = read_dubm(init) if init else gmm
    size = len(gmm) if init else ubm.size(frames / copies, len({utterance.speaker for utterance in utterances}))
    if frames < 2 * size:
        raise FarvoiceError(f"{data[0]}: {frames} speech frames cannot train {size} Gaussians; lower --num-gauss")

    history = ["pass\tgaussians\tframes\tloglik"]
    for number, (gaussians, wanted) in enumerate(ubm.schedule(len(gmm), size), 1):
        stride = max(1, min(frames // wanted, len(utterances) // _LEAST_UTTERANCES)) if wanted else 1
        gmm = split(gmm, gaussians, 0.2, rng) if gaussians > len(gmm) else gmm
        stats = total(
            runner.map(f"acc.{number}", accumulate_job, parts, gmm=gmm, beam=ubm.ubm_beam, stride=stride, view=view)
        )
        history.append(f"{number}\t{gaussians}\t{stats.frames:.0f}\t{stats.loglik / max(stats.frames, 1):.4f}")
        gmm = ml_update(gmm, stats, floor)
    write_dubm(output.file("final.dubm"), gmm)
    write_lines(output.file("passes.tsv"), history)
    output.commit()
