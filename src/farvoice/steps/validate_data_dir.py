"""Check a Kaldi data directory, and that its audio or features can be read. Changes nothing.

Commands in its wav.scp are run.

--contents false   check the lists only
"""

from pathlib import Path

from farvoice.kaldi.datadir import by_speaker, read_data_dir
from farvoice.kaldi.utterances import read_utterances


def run(data: Path, *, contents: bool = True) -> None:
    utterances = read_data_dir(data)
    if contents and "wav.scp" in utterances[0].tables:
        for _ in read_utterances(utterances):
            pass
    if contents and "feats.scp" in utterances[0].tables:
        from farvoice.workdir.feature_dirs import SpeechReader

        for _ in map(SpeechReader(), utterances):
            pass
    print(f"{data}: {len(utterances)} utterances of {len(by_speaker(utterances))} speakers")
