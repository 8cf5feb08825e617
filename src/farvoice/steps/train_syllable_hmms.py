"""Train paper 1's speaker-independent syllable HMMs on the text of DATA and --lexicon, into OUT/final.hmm.npz.

--stream N     the front end's stream to train on, counted from 0
--cmn DIR      train on features after per-utterance CMN; DIR is from steps/estimate_area_means.sh
"""

from dataclasses import dataclass
from pathlib import Path

from farvoice import records
from farvoice.jobs.runner import Runner
from farvoice.models.estimate import ml_update, relative_floor, shrink
from farvoice.models.gmm import Gmm, Stats
from farvoice.models.grammar import flat_start
from farvoice.options import Options, option
from farvoice.settings import LexiconOptions
from farvoice.systems.areas import Offsets
from farvoice.training.hmm import HmmTrainer
from farvoice.training.statistics import View, pooled_gaussian, split_for_em
from farvoice.training.transcripts import transcribe, units_of
from farvoice.workdir.feature_dirs import FeatureDir, inputs_of, stream_columns


@dataclass(frozen=True)
class SyllableHmmOptions(Options):
    """Speaker-independent syllable HMMs."""

    unit_states: int = option(4, "emitting states of each unit", 1, 20)
    unit_gauss: int = option(4, "full-covariance Gaussians a state", 1, 32)
    unit_passes: int = option(3, "Baum-Welch passes after each doubling; twice as many from the flat start", 1, 100)
    shrinkage: float = option(1000.0, "frames of the pooled covariance added to every Gaussian", 0)


def run(
    runner: Runner,
    data: Path,
    out: Path,
    model: SyllableHmmOptions,
    words: LexiconOptions,
    *,
    stream: int | None = None,
    cmn: Path | None = None,
) -> None:
    directory = FeatureDir(data)
    view = View(stream_columns(directory, stream), cmn=records.load(cmn / "offsets.npz", Offsets) if cmn else None)
    output = runner.claim(out, inputs_of([directory], words.lexicon), model, stream, view.cmn and view.cmn.train)
    if output is None:
        return
    utterances = transcribe(directory.utterances(), words.lexicon)
    parts = split_for_em(runner, output, utterances)
    pooled, _ = pooled_gaussian(runner, parts, view, full=True)

    def update(gmm: Gmm, stats: Stats) -> Gmm:
        return shrink(ml_update(gmm, stats, relative_floor(pooled, 1e-3)), stats.counts, model.shrinkage)

    trainer = HmmTrainer(runner, parts, len(utterances), update, view)
    hmm, size = flat_start(units_of(utterances), model.unit_states, "R1", pooled), 1
    hmm = trainer.train(hmm, size, 2 * model.unit_passes)
    while size < model.unit_gauss:
        size = min(2 * size, model.unit_gauss)
        hmm = trainer.train(hmm, size, model.unit_passes)
    trainer.write(hmm, [])
    output.commit()
