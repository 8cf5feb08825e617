"""What earlier runs have left in a work directory.

A leftover is an output that an earlier run of one of this run's experiments made, and that this run has not asked for:
a test set, a condition or a system that was dropped. It is kept while it is still true and holds no one who was taken
out. Files that farvoice did not write, and recognisers in use, are never deleted.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from farvoice import __version__
from farvoice.errors import some
from farvoice.files import replacing
from farvoice.jobs.outputs import EDITED, PARTIAL, STAMP, fingerprint, make_private, read_stamp, remove_output
from farvoice.store.directory import IN_USE

_SCORES_STAGE = 6  # the last stage whose outputs can hold voice data
Stamps = dict[Path, dict[str, Any]]
Speakers = dict[bytes, bytes]  # each speaker's line of a spk2utt


def _read_speakers(files: Iterable[Path]) -> Speakers:
    speakers: Speakers = {}
    for file in filter(Path.is_file, files):
        for line in filter(bytes.strip, file.read_bytes().splitlines()):
            name = line.split(maxsplit=1)[0]
            speakers[name] = speakers.get(name, b"") + b" " + line
    return speakers


def _input_speakers(stamps: Stamps) -> Speakers:
    """Those in the copies that stage 0 makes of a run's input."""
    return _read_speakers(path / "spk2utt" for path, stamp in stamps.items() if "sources" in stamp)


def _may_hold(file: Path, ids: set[bytes]) -> bool:
    """Could the file hold data of these speakers and utterances? Only of text can we tell that it does not."""
    with file.open("rb") as lines:
        return any(b"\0" in line or not ids.isdisjoint(line.split() + re.split(rb'[\s,"<>]', line)) for line in lines)


class WorkDirectory:
    def __init__(self, work: Path, experiments: Sequence[str]) -> None:
        self._data, self._exp = (work / "data").resolve(), (work / "exp").resolve()
        self._trees = [(top / name).resolve() for top in (self._data, self._exp) for name in experiments]
        self._taken_out_file = self._exp / ".taken-out"  # until a run has cleared them from every stage
        self._earlier_speakers = _read_speakers([self._taken_out_file]) | _input_speakers(self._ours(self._outputs()))

    def _folders(self) -> Iterator[tuple[Path, list[str]]]:
        """Where runs write, with the files there. The rest of data/ may be the user's corpus, and is not walked."""
        experiments = {*os.listdir(self._exp), "toy"}
        for top in {self._exp, *self._trees, *((self._data / name).resolve() for name in experiments)}:
            for folder, subfolders, files in os.walk(top):
                subfolders[:] = set(subfolders) - {PARTIAL}
                yield Path(folder), files

    def _outputs(self) -> Stamps:
        """Those that runs have made or begun. A step that a user runs alone records no stage, and is passed over."""
        stamps = {folder: read_stamp(folder) for folder, files in self._folders() if STAMP in files}
        return {
            path: stamp
            for path, stamp in sorted(stamps.items())
            if stamp.get("stage") is not None or (stamp and "path" not in stamp)  # the latter: begun by release 0.1
        }

    def _ours(self, outputs: Stamps) -> Stamps:
        """Those in the directories of this run's experiments, and the models, scores and report made from them."""
        trees = set(self._trees)
        ours = {path for path in outputs if not trees.isdisjoint(path.parents)}
        shared = {self._exp / name for name in ("models", "scores", "report")}
        candidates = [path for path in outputs if not shared.isdisjoint((path, *path.parents))]
        while more := {
            path
            for path in candidates
            if path not in ours
            and any(p in ours or not trees.isdisjoint(p.parents) for p in map(Path, outputs[path].get("inputs", ())))
        }:
            ours |= more
        return {path: stamp for path, stamp in outputs.items() if path in ours}

    def protect_earlier_releases(self) -> None:
        """They left voice data readable by everyone."""
        for path, stamp in self._outputs().items():
            if stamp["farvoice"] != __version__ and path != self._exp / "report":
                make_private(path)

    def _is_outdated(self, path: Path, stamp: dict[str, Any], speakers: Speakers) -> bool:
        inputs = ((Path(source), mark) for source, mark in stamp.get("inputs", {}).items())
        return (
            stamp["farvoice"] != __version__
            or "key" not in stamp
            or not _read_speakers([path / "spk2utt"]).keys() <= speakers.keys()
            or any(
                not source.exists() or fingerprint(source) != mark
                for source, mark in inputs
                if source.is_relative_to(self._data) or source.is_relative_to(self._exp)
            )
        )

    def clear_leftovers(self, claimed: Iterable[Path], stop_stage: int) -> Iterator[str]:
        """After a run that succeeded. Yields what the user should be told."""
        outputs, current = self._outputs(), {path.resolve() for path in claimed}
        ours = self._ours(outputs)
        speakers = _input_speakers({path: stamp for path, stamp in ours.items() if path in current})
        finished = [path for path, stamp in ours.items() if stamp.get("stage", 0) <= stop_stage]
        leftovers, removed = [path for path in finished if path not in current], []
        removable = [path for path in leftovers if not (path / IN_USE).exists()]
        # Removing an output outdates those that were made from it, and the list of conditions in the directory above.
        above: set[Path] = set()
        while outdated := [p for p in removable if p in above or self._is_outdated(p, ours[p], speakers)]:
            for path in outdated:
                remove_output(path)
                removable.remove(path)
                above.add(path.parent)
            removed += outdated
        for path in finished:
            shutil.rmtree(path / PARTIAL, ignore_errors=True)  # of a run that was interrupted
        if removed:
            yield f"removed outdated outputs that this run does not make: {some(removed, 3)}"
        yield from self._clear_speakers_taken_out(ours, speakers, stop_stage)
        for path in leftovers:
            if path.parent == self._exp / "models" and path not in removed:
                yield f"{path} is left from an earlier run, and was not brought up to date"
        others = {path: stamp for path, stamp in outputs.items() if path not in ours}
        if earlier := [p for p in others if p.parent.name == "models" and others[p]["farvoice"] != __version__]:
            yield f"other experiments are as an earlier release left them; run them again to update {some(earlier, 3)}"

    def _clear_speakers_taken_out(self, ours: Stamps, speakers: Speakers, stop_stage: int) -> Iterator[str]:
        """From the copies of edited outputs, which no step makes again."""
        taken_out = {name: line for name, line in self._earlier_speakers.items() if name not in speakers}
        if ids := {word for line in taken_out.values() for word in line.split()}:
            for folder, files in list(self._folders()):
                for file in (folder / name for name in files if EDITED in name):
                    if not ours.keys().isdisjoint(file.parents) and _may_hold(file, ids):
                        file.unlink()
                        yield f"removed {file}, an edited copy from before a speaker was taken out"
            elsewhere = {path: stamp for path, stamp in self._outputs().items() if path not in ours}
            if remaining := sorted(map(os.fsdecode, taken_out.keys() & _input_speakers(elsewhere).keys())):
                yield f"other experiments in {self._data} still hold {some(remaining)}; run them again, or delete them"
        if stop_stage >= _SCORES_STAGE:
            self._earlier_speakers = {}

    def remember_speakers_taken_out(self) -> None:
        """For the run that goes on from one that failed or stopped early."""
        present = _input_speakers(self._ours(self._outputs())) if self._earlier_speakers else {}
        if lines := [line for name, line in self._earlier_speakers.items() if name not in present]:
            with replacing(self._taken_out_file, 0o600) as file:
                file.write(b"\n".join(lines))
        else:
            self._taken_out_file.unlink(missing_ok=True)
