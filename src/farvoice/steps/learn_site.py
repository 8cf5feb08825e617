"""Learn what each condition under DATA does to other people's embeddings, for the embedding system in SYSTEM."""

from pathlib import Path

from farvoice import records
from farvoice.errors import FarvoiceError, naming
from farvoice.jobs.runner import Runner
from farvoice.store.directory import ModelDir
from farvoice.systems.embedding import EmbeddingSystem
from farvoice.systems.model import Site
from farvoice.workdir.embedding_dirs import EmbeddingReader
from farvoice.workdir.feature_dirs import XVECTORS, FeatureDir, inputs_of
from farvoice.workdir.model_dirs import check_inputs


def site_job(directories: list[FeatureDir], model: Path, out: Path) -> None:
    store = ModelDir(model)
    if not isinstance(system := store.model.system, EmbeddingSystem):
        raise FarvoiceError(f"{model}: only an embedding system learns a site")
    check_inputs(store, directories)
    for directory in directories:
        embeddings = map(EmbeddingReader(), directory.utterances(XVECTORS))
        with naming(directory.path):
            site = Site(embedding_offset=system.learn_site(embeddings))
        records.save(out / f"{directory.condition().name}.npz", site)


def run(runner: Runner, system: Path, data: Path, out: Path) -> None:
    directories = FeatureDir.under(data)
    if output := runner.claim(out, inputs_of(directories, system)):
        runner.map("site", site_job, runner.split(output, directories), model=system.absolute(), out=output.file())
        output.commit()
