"""Learn what each condition under DATA does to other people's speech, for the `robust` system in SYSTEM."""

from pathlib import Path

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import Runner
from farvoice.store.directory import ModelDir
from farvoice.systems.robust import Robust
from farvoice.workdir.feature_dirs import FeatureDir, SpeechReader, inputs_of


def site_job(directories: list[FeatureDir], model: Path, out: Path) -> None:
    system = ModelDir(model).model.system
    if not isinstance(system, Robust):
        raise FarvoiceError(f"{model}: only robust learns a site")
    for directory in directories:
        if not (site := system.learn_site(map(SpeechReader(), directory.utterances()))):
            raise FarvoiceError(f"{directory.path}: the site's recordings hold no speech")
        records.save(out / f"{directory.condition().name}.npz", site)


def run(runner: Runner, system: Path, data: Path, out: Path) -> None:
    directories = FeatureDir.under(data)
    if output := runner.claim(out, inputs_of(directories, system)):
        runner.map("site", site_job, runner.split(output, directories), model=system.absolute(), out=output.file())
        output.commit()
