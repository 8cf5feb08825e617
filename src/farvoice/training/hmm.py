"""Embedded Baum-Welch over jobs, for any set of units."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.files import write_lines
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.runner import Parts, Runner
from farvoice.kaldi.datadir import Utterance
from farvoice.models.estimate import split
from farvoice.models.gmm import Gmm, Stats
from farvoice.models.grammar import transcript_network
from farvoice.models.hmm import HmmSet, HmmStats, Network
from farvoice.training.statistics import View
from farvoice.workdir.feature_dirs import HMM_FILE, SpeechReader

TOKENS = "utt2tokens"  # the table that holds each utterance's transcript as grammar tokens


def baum_welch_job(utterances: list[Utterance], hmm: HmmSet, view: View) -> tuple[HmmStats, list[str]]:
    def aligned() -> Iterator[tuple[Network, np.ndarray]]:
        read = SpeechReader()
        for utterance in utterances:
            yield transcript_network(hmm, utterance.tables[TOKENS].split(), view.voiced), view(read(utterance))

    stats, failed = hmm.accumulate(aligned())
    print(
        f"log-likelihood {stats.emissions.loglik / max(stats.emissions.frames, 1):.4f} a frame; {len(failed)} too short"
    )
    return stats, [utterances[index].id for index in failed]


class HmmTrainer:
    def __init__(
        self, runner: Runner, parts: Parts, utterances: int, update: Callable[[Gmm, Stats], Gmm], view: View
    ) -> None:
        self._runner, self._parts, self._utterances, self._update, self._view = runner, parts, utterances, update, view
        self._history = ["pass\tgaussians\tloglik\taligned_percent"]
        self._failed: list[str] = []

    def train(self, hmm: HmmSet, gaussians: int, passes: int) -> HmmSet:
        """Split every state up to `gaussians`, then re-estimate."""
        hmm = replace(hmm, gmm=split(hmm.gmm, gaussians))
        for _ in range(passes):
            number = len(self._history)
            stats, self._failed = hmm.accumulate([])[0], []
            for job_stats, failed in self._runner.map(
                f"acc.{number}", baum_welch_job, self._parts, hmm=hmm, view=self._view
            ):
                stats, self._failed = stats + job_stats, self._failed + failed
            if not stats.emissions.frames:
                raise FarvoiceError(
                    f"{self._parts.output.path}: every utterance is too short for its text; use fewer states"
                )
            loglik, aligned = stats.emissions.loglik / stats.emissions.frames, 1 - len(self._failed) / self._utterances
            self._history.append(f"{number}\t{gaussians}\t{loglik:.5f}\t{100 * aligned:.1f}")
            hmm = replace(hmm.with_transitions(stats.transitions), gmm=self._update(hmm.gmm, stats.emissions))
        return hmm

    def write(self, hmm: HmmSet, notes: list[Note]) -> None:
        output = self._parts.output
        records.save(output.file(HMM_FILE), hmm)
        write_lines(output.file("passes.tsv"), self._history)
        write_notes(
            output.file(), notes + [("too short for its text: left out of HMM training", key) for key in self._failed]
        )
