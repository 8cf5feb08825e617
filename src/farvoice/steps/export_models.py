"""Leave a self-contained recogniser in OUT/SYSTEM for each system of the model directory SPEAKERS.

A directory in which someone has since enrolled, removed or calibrated is theirs, and is never replaced.

--calibration DIR   its thresholds
--site DIR          what it has learnt of the room, from steps/learn_site.sh
--suffix TEXT       added to each directory's name
"""

import os
import shutil
from pathlib import Path

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import write_notes
from farvoice.jobs.outputs import Output
from farvoice.jobs.runner import Runner
from farvoice.store.directory import CALIBRATION, IN_USE, PRIVATE, ModelDir
from farvoice.workdir.conditions import ASIS
from farvoice.workdir.model_dirs import at_site


def _share(source: Path, target: Path) -> None:
    """Model files are replaced, never edited, so a hard link is as good as a copy."""
    target.unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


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
        target = out / f"{name}{suffix}"
        if (target / IN_USE).exists():
            if Output(target, inputs, (), 1).made_alike:
                runner.claimed[target.absolute()] = None
                continue
            raise FarvoiceError(
                f"{target} was changed by enroll, remove or calibrate, and this run would replace it; move it elsewhere"
            )
        if output := runner.claim(target, inputs):
            (target / "speakers").mkdir(exist_ok=True)
            for directory in (target, target / "speakers"):
                directory.chmod(0o700)
            ModelDir.write_header(output.file(), store.id, [name], store.narrowband)
            for file in [speakers / "model.npz", *speakers.glob("speakers/*.npz")]:
                _share(file, output.file(str(file.relative_to(speakers))))
            if site:
                records.save(output.file("model.npz"), at_site(store.model, site, ASIS), PRIVATE)
            if calibration:
                _share(calibration / CALIBRATION, output.file(CALIBRATION))
            else:
                write_notes(
                    output.file(), [("no --background, so no threshold: it cannot verify, or answer 'unknown'", name)]
                )
            output.commit()
