"""Writing a data directory as a command's whole output."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import Output, digest
from farvoice.kaldi.conformance import conform
from farvoice.kaldi.datadir import Utterance, by_speaker, write_data_dir


def publish(out: Path, utterances: Sequence[Utterance], sources: Sequence[Path] = ()) -> None:
    """Replaces an earlier output at `out`, but never a user's own files, nor one of the `sources`."""
    if not utterances:
        raise FarvoiceError(f"{out} would have no utterances")
    if any(out.resolve() == source.resolve() for source in sources):
        raise FarvoiceError(f"{out} is also an input; give another output directory")
    utterances = conform(utterances)
    output = Output(out, [], digest(list(utterances)), 1)
    output.begin(keep_jobs=False)
    write_data_dir(output.file(), utterances)
    output.commit()
    print(f"{out}: {len(utterances)} utterances of {len(by_speaker(utterances))} speakers")


def publish_sets(out: Path, sets: Mapping[str, Sequence[Utterance]]) -> None:
    """A corpus may lack background speakers, but not the other sets."""
    for name, utterances in sets.items():
        if utterances or name != "background":
            publish(out / name, utterances)
