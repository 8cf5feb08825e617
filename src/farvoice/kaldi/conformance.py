"""What Kaldi's own validate_data_dir.sh asks of a data directory, beyond what farvoice needs to read one."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import Utterance, has_segments
from farvoice.kaldi.utterances import measure_utterances

# Kaldi accepts these files only if they have no gaps.
_WITHOUT_GAPS = (
    *("wav.scp", "feats.scp", "vad.scp", "xvector.scp", "cmvn.scp", "spk2gender", "spk2warp", "utt2warp", "utt2dur"),
    *("utt2num_frames", "utt2lang", "utt2uniq", "reco2dur", "reco2file_and_channel"),
)


def _with_end(utterance: Utterance) -> Utterance:
    """Kaldi refuses a segment that ends at -1."""
    try:
        [(_, (frames, _), rate)] = measure_utterances([utterance])
    except FarvoiceError as error:
        print(f"still ends at -1, which Kaldi refuses, because its length cannot be measured: {error}")
        return utterance
    return replace(utterance, end=utterance.start + frames / rate) if frames else utterance


def conform(utterances: Sequence[Utterance], segmented: bool = False) -> list[Utterance]:
    """The same utterances, as Kaldi accepts them. Prints what it changes, and what it cannot.

    `segmented` says that a segments file will be written even if every utterance is a whole recording.
    """
    counts = Counter(name for utterance in utterances for name in utterance.tables)
    left_out = {name for name in _WITHOUT_GAPS if 0 < counts[name] < len(utterances)}
    for name in sorted(left_out):
        print(f"left out {name}: it has no entry for {len(utterances) - counts[name]} of the utterances")
    if 0 < counts["text"] < len(utterances):
        print(f"text: {len(utterances) - counts['text']} utterances have none, and get a line with only their id")
    if counts["wav.scp"] < len(utterances):  # without audio, recordings and segments mean nothing
        if segmented or has_segments(utterances):
            print("left out segments: there is no wav.scp for them to refer to")
        left_out |= {name for name in counts if name.startswith("reco2")}
        utterances = [Utterance(u.id, u.speaker, u.id, tables=u.tables) for u in utterances]
    elif segmented or has_segments(utterances):
        utterances = [_with_end(u) if u.end < 0 else u for u in utterances]
    ordered = sorted(utterances, key=lambda utterance: utterance.id)
    for first, second in itertools.pairwise(ordered):
        if first.speaker > second.speaker:
            print(f"Kaldi needs --no-spk-sort: {first.id} sorts before {second.id}, and their speakers do not")
            break
    if not left_out:
        return ordered
    return [replace(u, tables={k: v for k, v in u.tables.items() if k not in left_out}) for u in ordered]
