"""Writing score directories, whose files report/score_dirs.py describes. Jobs write pieces, which are then joined."""

import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from farvoice.files import replacing
from farvoice.kaldi.datadir import Utterance
from farvoice.report.score_dirs import FALSE_ACCEPT_RATES, UNKNOWN
from farvoice.scoring.calibration import Calibration
from farvoice.scoring.decision import Caution, Claims, DecisionRule


@dataclass(frozen=True)
class Decision:
    condition: str
    utterances: list[Utterance]
    trials: list[tuple[int, int, int]] | None  # speaker's index, label, line; None is every speaker

    @property
    def id(self) -> str:
        return self.utterances[0].id


@dataclass(frozen=True)
class ScoreFormat:
    speakers: list[str]
    calibrations: dict[str, Calibration]
    caution: Caution
    false_alarm: float  # percent

    def _listed_only(self, batch: Sequence[Decision], claims: Claims) -> tuple[list[str], Claims, list[list[int]]]:
        """The speakers whom a batch meets, their claims, and each decision's columns in those; none stands for all."""
        listed = [[at for at, _, _ in decision.trials or ()] for decision in batch]
        if not all(listed):
            return self.speakers, claims, listed
        met = sorted(set().union(*listed))
        column = {at: number for number, at in enumerate(met)}
        claims = Claims(claims.seconds, claims.scores[:, met], claims.impostor_levels[:, met])
        return [self.speakers[at] for at in met], claims, [[column[at] for at in each] for each in listed]

    def lines(self, system: str, batch: Sequence[Decision], claims: Claims) -> dict[str, list[str]]:
        """What some decisions add to each file, from what one system says of them."""
        files: dict[str, list[str]] = defaultdict(list)
        rule = DecisionRule(self.calibrations.get(system), self.caution)
        speakers, claims, columns = self._listed_only(batch, claims)
        listed = np.zeros(claims.scores.shape, bool)
        for row, own_columns in zip(listed, columns, strict=True):
            row[own_columns or slice(None)] = True
        if rule.calibration:
            strictest = np.zeros(listed.shape)
            for rate in sorted(FALSE_ACCEPT_RATES, reverse=True):
                strictest[rule.verify(claims, rate).accepted & listed] = rate
            tests, claimed = np.nonzero(strictest)
            passed = zip(claimed.tolist(), tests.tolist(), strictest[tests, claimed].tolist(), strict=True)
            files["accepted"] = [f"{speakers[at]} {batch[test].id} {rate:g}\n" for at, test, rate in passed]
        identified = rule.identify(claims, self.false_alarm, listed.sum(1))
        rows = zip(batch, columns, identified.scores.tolist(), identified.accepted, strict=True)
        for decision, own_columns, values, accepted in rows:
            key, truth, met = decision.id, decision.utterances[0].speaker, own_columns or range(len(speakers))
            best = max(met, key=values.__getitem__)
            files["scores"].append("".join([f"{speakers[at]} {key} {values[at]:.6f}\n" for at in met]))
            files["decisions"].append(f"{key} {speakers[best] if accepted[best] else UNKNOWN} {values[best]:.6f}\n")
            files["utt2spk"].append(f"{key} {truth}\n")
            for at, label, _ in decision.trials or ():
                is_target = label if label >= 0 else self.speakers[at] == truth
                files["trials"].append(f"{self.speakers[at]} {key} {'target' if is_target else 'nontarget'}\n")
        return files


@dataclass(frozen=True)
class Pieces:
    """One job's part of each file. Pieces have random names, so that two attempts at a job never share one."""

    scratch: Path
    paths: dict[str, dict[str, Path]]  # by "condition/system", then by file

    def append(self, condition: str, system: str, files: dict[str, list[str]]) -> None:
        pieces = self.paths.setdefault(f"{condition}/{system}", {})
        for name, lines in files.items():
            with pieces.setdefault(name, self.scratch / f"{secrets.token_hex(8)}.txt").open(
                "a", encoding="utf-8"
            ) as out:
                out.writelines(lines)


def join_pieces(jobs: Iterable[Pieces], condition: str, system: str, directory: Path) -> None:
    found = [job.paths.get(f"{condition}/{system}", {}) for job in jobs]
    for name in {name for pieces in found for name in pieces}:
        with replacing(directory / name) as whole:
            for path in (pieces[name] for pieces in found if name in pieces):
                with path.open("rb") as piece:
                    shutil.copyfileobj(piece, whole)
