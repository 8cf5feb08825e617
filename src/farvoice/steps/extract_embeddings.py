"""Embed the features under FEATS with the extractor in EXTRACTOR, into OUT/CONDITION/xvector.scp.

Each utterance gets one vector. Those of one decision (--group) are embedded together, and share theirs.

--pieces true   for speech to enrol or to learn a site from: cut and join each speaker's speech into pieces of about 5 s
"""

from pathlib import Path

import numpy as np

from farvoice.embeddings.base import Embedding
from farvoice.jobs.runner import Runner
from farvoice.kaldi.ark import writing_ark
from farvoice.kaldi.datadir import Utterance, by_speaker, decision_groups, left_over
from farvoice.settings import DecisionOptions
from farvoice.systems.embedding import embed_decision, embed_speaker
from farvoice.workdir.embedding_dirs import Origin, commit_embeddings, embedding_entry, read_extractor
from farvoice.workdir.feature_dirs import FeatureDir, SpeechReader, costs, inputs_of
from farvoice.workdir.feature_writer import Destination, write_conditions_index
from farvoice.workdir.model_dirs import check_front_end

_NO_SPEECH = Embedding(np.empty(0, np.float32), 0, 0.0)


def extract_job(
    groups: list[tuple[int, list[Utterance]]], job: int, extractor: Path, destinations: list[Destination], pieces: bool
) -> list[tuple[int, Utterance]]:
    """Each group is one speaker's or one decision's utterances, with the number of their destination."""
    loaded, read, entries = read_extractor(extractor), SpeechReader(), []
    for number in sorted({number for number, _ in groups}):
        with writing_ark(destinations[number].staged / f"xvector.{job}.ark", destinations[number].final) as write:
            for utterances in (utterances for at, utterances in groups if at == number):
                speaker = utterances[0].speaker
                if pieces:
                    embeddings = list(embed_speaker(loaded, map(read, utterances))) or [_NO_SPEECH]
                    keys = [f"{speaker}-{piece:06d}" for piece in range(len(embeddings))]
                else:
                    embeddings, keys = embed_decision(loaded, list(map(read, utterances))), [u.id for u in utterances]
                pairs = zip(keys, embeddings, strict=True)
                entries += [(number, embedding_entry(write, key, speaker, embedding)) for key, embedding in pairs]
    print(f"{len(entries)} embeddings")
    return entries


def _groups(utterances: list[Utterance], pieces: bool, size: int) -> list[list[Utterance]]:
    if pieces:
        return list(by_speaker(utterances).values())
    groups = decision_groups(utterances, size)
    return groups + [[utterance] for utterance in left_over(utterances, groups)]


def run(
    runner: Runner, extractor: Path, feats: Path, out: Path, decisions: DecisionOptions, *, pieces: bool = False
) -> None:
    directories, stale = FeatureDir.under(feats), []
    for directory in directories:
        path = out / directory.condition().name
        if output := runner.claim(path, inputs_of([directory], extractor), pieces or decisions):
            stale.append((directory, output))
    if stale:
        check_front_end(FeatureDir(extractor).front_end(), extractor, [directory for directory, _ in stale])
        groups = [
            (number, group)
            for number, (directory, _) in enumerate(stale)
            for group in _groups(directory.utterances(), pieces, decisions.group)
        ]
        parts = runner.split(stale[-1][1], groups, [sum(costs(group)) for _, group in groups])
        destinations = [Destination.of(output) for _, output in stale]
        results = runner.map(
            "extract", extract_job, parts, extractor=extractor.absolute(), destinations=destinations, pieces=pieces
        )
        entries = [entry for result in results for entry in result]
        for number, (directory, output) in enumerate(stale):
            listed = (entry for at, entry in entries if at == number)
            commit_embeddings(output, listed, directory.condition(), directory.front_end(), Origin.read(extractor))
    write_conditions_index(runner, out, [directory.condition().name for directory in directories])
