"""Divide the data directory DATA into OUT/kept and OUT/held, with a third of each speaker's speech held out.

Where there is text, the two parts share no transcript, as enrolment and test do not.
"""

import zlib
from pathlib import Path

from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import by_speaker, read_data_dir, write_data_dir
from farvoice.settings import DecisionOptions

_MOST_DECISIONS = 10  # for each speaker


def run(runner: Runner, data: Path, out: Path, decisions: DecisionOptions) -> None:
    output = runner.claim(out, [data], decisions)
    if output is None:
        return
    kept, held = [], []
    for utterances in by_speaker(read_data_dir(data)).values():
        texts = [utterance.tables.get("text") or utterance.id for utterance in utterances]
        distinct = sorted(set(texts), key=lambda text: zlib.crc32(text.encode()))
        chosen = set(distinct[: len(distinct) // 3])
        candidates = [utterance for utterance, text in zip(utterances, texts, strict=True) if text in chosen]
        kept += [utterance for utterance, text in zip(utterances, texts, strict=True) if text not in chosen]
        held += candidates[: _MOST_DECISIONS * decisions.group] if len(candidates) >= decisions.group else []
    write_data_dir(output.file("kept"), kept)
    if held:
        write_data_dir(output.file("held"), held)
    output.commit()
