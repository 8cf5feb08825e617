"""Leave a self-contained recogniser in OUT/SYSTEM for each system of the model directory SPEAKERS.

A directory in which someone has since enrolled, removed or calibrated is theirs, and is never replaced. If an
earlier release made it, the new recogniser goes beside it, to OUT/SYSTEM-new.

--calibration DIR   its thresholds
--site DIR          what it has learnt of the room, from steps/learn_site.sh
--suffix TEXT       added to each directory's name
"""

import os
import shutil
import sys
from pathlib import Path

from farvoice import __version__, records
from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import write_notes
from farvoice.jobs.outputs import Output, read_stamp
from farvoice.jobs.runner import Runner
from farvoice.store.directory import CALIBRATION, IN_USE, MODEL, Header, ModelDir
from farvoice.store.speakers import PRIVATE
from farvoice.workdir.conditions import ASIS
from farvoice.workdir.model_dirs import at_site


def _share(source: Path, target: Path) -> None:
    """Model files are replaced, never edited, so a hard link is as good as a copy."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def _target(runner: Runner, usual: Path, inputs: list[Path]) -> Path | None:
    """Where a recogniser goes; None if it is there already, and in use."""
    if not (usual / IN_USE).exists():
        return usual
    if read_stamp(usual).get("farvoice") != __version__:
        beside = usual.with_name(f"{usual.name}-new")
        print(f"{usual} holds enrolments made with an earlier release, and is kept; see {beside}", file=sys.stderr)
        return _target(runner, beside, inputs)
    if not Output(usual, inputs, (), 1).made_alike:
        raise FarvoiceError(
            f"{usual} was changed by enroll, remove or calibrate, and this run would replace it; move it elsewhere"
        )
    runner.claimed[usual.absolute()] = None
    return None


def run(
    runner: Runner,
    speakers: Path,
    out: Path,
    *,
    calibration: Path | None = None,
    site: Path | None = None,
    suffix: str = "",
) -> None:
    store, inputs = ModelDir(speakers), [speakers, *filter(None, [calibration, site])]
    for name in store.names:
        target = _target(runner, out / f"{name}{suffix}", inputs)
        if target and (output := runner.claim(target, inputs)):
            (target / "speakers").mkdir(exist_ok=True)
            for directory in (target, target / "speakers"):
                directory.chmod(0o700)
            Header([name], store.header.id, thresholds=calibration is not None).write(output.file())
            for file in [speakers / MODEL, *store.speakers.files()]:
                _share(file, output.file(str(file.relative_to(speakers))))
            if site:
                records.save(output.file(MODEL), at_site(store.model, site, ASIS), PRIVATE)
            if calibration:
                _share(calibration / CALIBRATION, output.file(CALIBRATION))
            else:
                write_notes(
                    output.file(), [("no --background, so no threshold: it cannot verify, or answer 'unknown'", name)]
                )
            output.commit()
