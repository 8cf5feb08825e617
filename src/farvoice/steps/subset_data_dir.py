"""Copy part of a Kaldi data directory. The choices combine, in this order:

--utt-list FILE   the utterances named first on each line
--spk-list FILE   the speakers named first on each line
--speakers N      the first N speakers
--per-spk N       the first N utterances of each speaker
--first N         the first N utterances
"""

from pathlib import Path

from farvoice.errors import FarvoiceError
from farvoice.files import read_lines
from farvoice.kaldi.datadir import by_speaker, read_data_dir
from farvoice.workdir.new_data_dir import publish


def _listed(path: Path, known: set[str]) -> set[str]:
    names = {line.split()[0]: number for number, line in read_lines(path)}
    for name, number in names.items():
        if name not in known:
            raise FarvoiceError(f"{path}:{number}: '{name}' is not in the data directory")
    return set(names)


def run(
    data: Path,
    out: Path,
    *,
    utt_list: Path | None = None,
    spk_list: Path | None = None,
    speakers: int | None = None,
    per_spk: int | None = None,
    first: int | None = None,
) -> None:
    if any(count is not None and count < 1 for count in (speakers, per_spk, first)):
        raise FarvoiceError("--speakers, --per-spk and --first must be at least 1")
    chosen = everything = read_data_dir(data)
    if utt_list:
        wanted = _listed(utt_list, {utterance.id for utterance in everything})
        chosen = [utterance for utterance in chosen if utterance.id in wanted]
    if spk_list:
        wanted = _listed(spk_list, set(by_speaker(everything)))
        chosen = [utterance for utterance in chosen if utterance.speaker in wanted]
    chosen = [utterance for spoken in list(by_speaker(chosen).values())[:speakers] for utterance in spoken[:per_spk]]
    publish(out, sorted(chosen, key=lambda utterance: utterance.id)[:first], [data])
