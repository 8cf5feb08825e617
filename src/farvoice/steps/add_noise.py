"""Copy the speech in DATA to the data directory OUT, with one --noise under all of it, at one --snr.

Where each speaker was recorded in another place, a system can tell them apart by their backgrounds. A faint noise under
the background, enrolment and test sets hides those, so that only the voices are measured.
"""

from pathlib import Path

import numpy as np

from farvoice.acoustics.signals import Condition, Player, Source
from farvoice.audio.files import write_audio
from farvoice.corpora.recordings import read_recordings
from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import digest
from farvoice.jobs.runner import Runner
from farvoice.kaldi.datadir import Utterance, write_data_dir
from farvoice.kaldi.utterances import read_utterances
from farvoice.kaldi.wavscp import name_entry
from farvoice.settings import SeedOptions
from farvoice.workdir.audio_dirs import audio_digest, split_audio
from farvoice.workdir.conditions import ASIS, NoiseOptions
from farvoice.workdir.feature_writer import CARRIED, Destination


def noise_job(utterances: list[Utterance], job: int, condition: Condition, destination: Destination) -> list[Utterance]:
    players: dict[int, Player] = {}
    written = []
    for number, (utterance, samples, rate) in enumerate(read_utterances(utterances)):
        if rate not in players:
            players[rate] = Player(condition, rate)
        loudest = Source(np.ascontiguousarray(samples[:, np.square(samples).sum(0).argmax()]))
        name = f"audio.{job}.{number}.wav"
        write_audio(destination.staged / name, players[rate].add_noise(samples, loudest), rate, "FLOAT")
        tables = {key: value for key, value in utterance.tables.items() if key in CARRIED}
        tables["wav.scp"] = name_entry(destination.final / name)
        written.append(Utterance(utterance.id, utterance.speaker, utterance.id, tables=tables))
    return written


def run(runner: Runner, data: Path, out: Path, noise: NoiseOptions, random: SeedOptions) -> None:
    if len(noise.snr) != 1:
        raise FarvoiceError("give one --snr, such as --snr 35")
    if out.resolve().is_relative_to(data.resolve()):
        raise FarvoiceError(f"{out} would be written inside {data}, which is only to be read")
    utterances = read_recordings(data, [])
    condition = noise.add([Condition(ASIS)], random.seed)[-1]
    if output := runner.claim(out, [], digest([utterances, condition]), audio_digest(utterances)):
        parts = split_audio(runner, output, utterances)
        results = runner.map("noise", noise_job, parts, condition=condition, destination=Destination.of(output))
        write_data_dir(output.file(), (utterance for part in results for utterance in part))
        output.commit()
