"""Train paper 3's background model (general character, sil and sp) from a flat start, into OUT/final.hmm.npz.

The general character stands for each Han character, and for each syllable of a word in --lexicon. Other words, and
utterances without text, go through a free loop.

--init DIR   go on from this model, which has fewer Gaussians a state
"""

import shutil
from dataclasses import dataclass
from pathlib import Path

from farvoice import records
from farvoice.jobs.runner import Runner
from farvoice.kaldi.lexicon import Lexicon, count_syllables, read_lexicon
from farvoice.models.estimate import ml_update, relative_floor
from farvoice.models.grammar import ANY, PAUSE, flat_start
from farvoice.models.hmm import HmmSet, parse_topology
from farvoice.options import Options, option
from farvoice.settings import LexiconOptions
from farvoice.training.hmm import TOKENS, HmmTrainer
from farvoice.training.statistics import View, pooled_gaussian, split_for_em
from farvoice.workdir.feature_dirs import HMM_FILE, FeatureDir, inputs_of

CHARACTER = "<character>"


@dataclass(frozen=True)
class BackgroundHmmOptions(Options):
    """The background HMM."""

    hmm_states: int = option(15, "states of the general character", 1, 200)
    hmm_gauss: int = option(2, "Gaussians a state", 1, 64)
    topology: str = option("R2", "RmLn: arcs go up to m states forward and n back; or ergodic")
    flat_passes: int = option(8, "Baum-Welch passes from the flat start", 1, 1000)
    split_passes: int = option(4, "passes after each split", 1, 1000)
    hmm_floor: float = option(0.01, "variance floor, as a share of the data's variance", 1e-8, 1)

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_topology(self.topology, self.hmm_states)


def tokens(text: str, lexicon: Lexicon) -> list[str]:
    """A pause may follow any syllable. Unknown words in a row share one loop."""
    units: list[str] = []
    for count in count_syllables(text, lexicon) or [None]:
        if count:
            units += [CHARACTER] * count
        elif units[-1:] != [ANY]:
            units.append(ANY)
    return [token for unit in units for token in (PAUSE, unit)][1:]


def run(
    runner: Runner,
    data: Path,
    out: Path,
    model: BackgroundHmmOptions,
    words: LexiconOptions,
    *,
    init: Path | None = None,
) -> None:
    directory = FeatureDir(data)
    output = runner.claim(out, inputs_of([directory], words.lexicon, init), model)
    if output is None:
        return
    lexicon = read_lexicon(words.lexicon) if words.lexicon else {}
    utterances = [
        u.having({TOKENS: " ".join(tokens(u.tables.get("text", ""), lexicon))}) for u in directory.utterances()
    ]
    parts = split_for_em(runner, output, utterances)
    view = View(voiced=False)
    pooled, _ = pooled_gaussian(runner, parts, view)
    floor = relative_floor(pooled, model.hmm_floor)
    trainer = HmmTrainer(runner, parts, len(utterances), lambda gmm, stats: ml_update(gmm, stats, floor), view)
    if init:
        hmm = records.load(init / HMM_FILE, HmmSet)
    else:
        hmm = trainer.train(flat_start([CHARACTER], model.hmm_states, model.topology, pooled), 1, model.flat_passes)
    for gaussians in range(hmm.gmm.sizes.max() + 1, model.hmm_gauss + 1):
        hmm = trainer.train(hmm, gaussians, model.split_passes)
    free = [u.id for u in utterances if ANY in u.tables[TOKENS]]
    trainer.write(hmm, [("no text, or a word outside the lexicon: trained through a free loop", key) for key in free])
    if (data / "front_end.npz").exists():
        shutil.copy(data / "front_end.npz", output.file())
    output.commit()
