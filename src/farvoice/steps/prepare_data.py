"""Check speech, and copy its lists into one Kaldi data directory that works from anywhere.

Each source is a Kaldi data directory, a folder with a subfolder for each speaker, or a table of speaker and path.
Every recording is opened, so bad audio stops the run here. Commands in a wav.scp are run.
"""

from dataclasses import replace
from pathlib import Path

from farvoice.corpora.recordings import read_recordings
from farvoice.errors import FarvoiceError, naming
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.outputs import digest
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, format_data_dir, write_data_dir
from farvoice.kaldi.utterances import measure_utterances
from farvoice.workdir.audio_dirs import audio_digest, split_audio

_KEPT = ("wav.scp", "text", "utt2area", "utt2room", "spk2gender")  # the rest describes another toolkit's features


def probe_job(utterances: list[Utterance]) -> dict[str, dict[str, str]]:
    return {
        utterance.id: {"utt2dur": f"{frames / rate:.5f}", "reco2rate": str(rate), "reco2channels": str(channels)}
        for utterance, (frames, channels), rate in measure_utterances(utterances)
    }


def run(runner: Runner, out: Path, *sources: Path) -> None:
    notes: list[Note] = []
    utterances = []
    for source in sources:
        if out.resolve().is_relative_to(source.resolve()):
            raise FarvoiceError(f"{out} would be written inside {source}, which is only to be read")
        for utterance in read_recordings(source, notes):
            utterances.append(replace(utterance, tables={k: v for k, v in utterance.tables.items() if k in _KEPT}))
    with naming(" and ".join(map(str, sources))):
        files = dict(format_data_dir(utterances))
    output = runner.claim(out, [], digest(sorted(files.items())), audio_digest(utterances), digest(notes))
    if output is None:
        return
    probed = {
        k: v
        for part in runner.map("probe", probe_job, split_audio(runner, output, utterances))
        for k, v in part.items()
    }
    write_data_dir(output.file(), (utterance.having(probed[utterance.id]) for utterance in utterances))
    write_notes(output.file(), notes)
    output.labels["sources"] = [str(source.absolute()) for source in sources]
    output.commit()
