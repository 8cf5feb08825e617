"""Check speech, and copy its lists into one Kaldi data directory that works from anywhere.

Each source is a Kaldi data directory, a folder with a subfolder for each speaker, or a table of speaker and path.
Every recording is opened, so bad audio stops the run here. Commands in a wav.scp are run.
"""

import sys
from dataclasses import replace
from pathlib import Path

from farvoice.audio.channels import choose_channel
from farvoice.corpora.recordings import differing_in_case, read_recordings, tell
from farvoice.errors import FarvoiceError, naming, some
from farvoice.jobs.notes import Note, write_notes
from farvoice.jobs.outputs import digest
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import USED_CHANNEL, Utterance, format_data_dir, write_data_dir
from farvoice.kaldi.utterances import measure_utterances, read_utterances
from farvoice.workdir.audio_dirs import audio_digest, split_audio

# The other tables describe another toolkit's features.
_KEPT = ("wav.scp", USED_CHANNEL, "text", "utt2area", "utt2room", "spk2gender")
_BRIEF_UTTERANCES = 500


def probe_job(utterances: list[Utterance]) -> tuple[dict[str, tuple[int, int, int]], list[str]]:
    """Each utterance's frames, channels and rate; and the stereo recordings whose two channels hold different sound."""
    shapes = {utterance.id: (*shape, rate) for utterance, shape, rate in measure_utterances(utterances)}
    stereo = read_utterances(utterance for utterance in utterances if shapes[utterance.id][1] == 2)
    return shapes, [u.tables["wav.scp"] for u, samples, rate in stereo if choose_channel([samples], rate).different]


def _measured(utterance: Utterance, frames: int, channels: int, rate: int, segmented: bool) -> Utterance:
    if segmented and utterance.end < 0 and frames:  # Kaldi refuses a segment that ends at -1
        utterance = replace(utterance, end=utterance.start + frames / rate)
    return utterance.having({"utt2dur": f"{frames / rate:.5f}", "reco2rate": str(rate), "reco2channels": str(channels)})


def run(runner: Runner, out: Path, *sources: Path) -> None:
    notes: list[Note] = []
    utterances = []
    for source in sources:
        if out.resolve().is_relative_to(source.resolve()):
            raise FarvoiceError(f"{out} would be written inside {source}, which is only to be read")
        for utterance in read_recordings(source, notes):
            utterances.append(replace(utterance, tables={k: v for k, v in utterance.tables.items() if k in _KEPT}))
    for pair in differing_in_case(utterance.speaker for utterance in utterances):
        tell(notes, "differ only in case, and are taken for two speakers", pair)
    with naming(" and ".join(map(str, sources))):
        files = dict(format_data_dir(utterances))
    output = runner.claim(out, [], digest(sorted(files.items())), audio_digest(utterances), digest(notes))
    if output is None:
        return
    parts = split_audio(runner, output, utterances, brief=len(utterances) < _BRIEF_UTTERANCES)
    results = list(runner.map("probe", probe_job, parts))
    shapes, segmented = {key: shape for part, _ in results for key, shape in part.items()}, "segments" in files
    write_data_dir(output.file(), (_measured(u, *shapes[u.id], segmented) for u in utterances))
    if two_sided := sorted({entry for _, entries in results for entry in entries}):
        remark = "its two channels hold different sound, and only one is heard; a table's `channel` column chooses"
        print(f"{some(two_sided)}: {remark}", file=sys.stderr)
        notes += [(remark, entry) for entry in two_sided]
    write_notes(output.file(), notes)
    output.labels["sources"] = [str(source.absolute()) for source in sources]
    output.commit()
