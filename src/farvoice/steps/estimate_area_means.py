"""Measure each area's cepstral mean, as Kaldi CMVN statistics in OUT/cmvn.scp, and the offsets that follow from them.

AREAS is from steps/make_areas.sh. TRAIN and ENROLL are audio data directories, and FEATS holds TRAIN's features.
SPEECH is the calibration speech: real recordings if it has utt2area, or else played through each area.

--array true         also calibrate the array: where a talker is, how to listen there, and the means through that chain
--array-stream FILE  features for the GMMs of the beamformed speech, which come before the first stream of FEATS
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from farvoice import records
from farvoice.acoustics.beamform import loud_spectrum
from farvoice.acoustics.layout import condition_name
from farvoice.acoustics.signals import Condition, Player, Source, resample
from farvoice.errors import FarvoiceError
from farvoice.files import write_lines
from farvoice.jobs.outputs import Output, digest
from farvoice.jobs.runner import Runner
from farvoice.kaldi.ark import writing_ark
from farvoice.kaldi.datadir import Utterance
from farvoice.kaldi.utterances import read_utterances
from farvoice.options import Options, option
from farvoice.settings import read_stream_beside
from farvoice.systems.areas import Offsets
from farvoice.systems.array import AreaListener, Array
from farvoice.systems.frontend import FrontEnd
from farvoice.training.statistics import View, pooled_gaussian
from farvoice.vad.energy import EnergyDetector, VadOptions
from farvoice.workdir.area_layout import LOCATED_FRONT_END, from_array, read_layout, with_layout
from farvoice.workdir.audio_dirs import audio_digest, read_audio_dir, sample_speech
from farvoice.workdir.conditions import read_conditions
from farvoice.workdir.feature_dirs import FeatureDir, costs


@dataclass(frozen=True)
class AreaMeanOptions(Options):
    """Area means."""

    calibration_seconds: float = option(400.0, "speech used for each mean, at most", 1, 3600)
    array_vad_range: float = option(30.0, "--vad-range for the beamformed speech", 1, 200)


@dataclass(frozen=True)
class Sample:
    """Speech whose mean is wanted."""

    name: str
    utterances: list[Utterance]
    condition: Condition | None = None  # played through this; or taken as it is
    array: bool = False


@dataclass(frozen=True)
class Measured:
    cmvn: np.ndarray
    spectrum: np.ndarray | None = None
    listener: AreaListener | None = None
    steered_cmvn: np.ndarray | None = None


def _recordings(sample: Sample, audio: list[tuple[np.ndarray, int]], front_end: FrontEnd) -> Iterable[np.ndarray]:
    """(frames, channels): all of the array's if they are needed, else one."""
    player = sample.condition and Player(sample.condition if sample.array else sample.condition.mono(), front_end.rate)
    for turn, (samples, rate) in enumerate(audio):
        if player:
            yield player(Source(front_end.mono(samples, rate)), turn)
        else:
            yield resample(samples, rate, front_end.rate) if sample.array else front_end.mono(samples, rate)[:, None]


def measure_job(
    samples: list[Sample], front_end: FrontEnd, beam: FrontEnd | None, close_spectrum: np.ndarray | None
) -> dict[str, Measured]:
    """`beam` is the front end of beamformed speech, if there is an array."""
    results = {}
    for before, sample in zip([None, *samples], samples, strict=False):
        if before is None or before.utterances != sample.utterances:  # the same speech is played from every area
            audio = [(x, rate) for _, x, rate in read_utterances(sample.utterances)]
        recordings = list(_recordings(sample, audio, front_end))
        signals = [x[:, front_end.reference if sample.array else 0] for x in recordings]
        results[sample.name] = Measured(front_end.cmvn(signals), loud_spectrum(signals))
        if not results[sample.name].cmvn[0, -1]:
            raise FarvoiceError(f"{sample.name}: the calibration speech is silent")
        if sample.array and close_spectrum is not None:
            listener = AreaListener.learn(recordings, front_end.rate, close_spectrum, front_end.reference)
            results[sample.name] = replace(results[sample.name], listener=listener)
            signals = list(map(listener.beamformer, recordings))
        if beam:
            results[sample.name] = replace(results[sample.name], steered_cmvn=beam.cmvn(signals))
    return results


def _beam_front_end(front_end: FrontEnd, stream: Path | None, vad: VadOptions) -> FrontEnd:
    if stream is None:
        return replace(front_end, beamform=True)
    first = front_end.streams[0]
    return replace(
        front_end, streams=[read_stream_beside(stream, first), first], detector=EnergyDetector(vad), beamform=True
    )


def _write(output: Output, prefix: str, cmvn: dict[str, np.ndarray], areas: list[str], template: Offsets) -> None:
    with writing_ark(output.file(f"{prefix}cmvn.ark"), output.path) as write:
        write_lines(output.file(f"{prefix}cmvn.scp"), [f"{name} {write(name, cmvn[name])}" for name in sorted(cmvn)])
    means = {name: template.mean_of(stats) for name, stats in cmvn.items()}
    # Played speech has a close-talking original. Taking the difference from that cancels its own voices and words.
    voices = means["calibration"] - means["enroll"] if "calibration" in means else 0
    offsets = {area: means[condition_name(area)] - voices - means["train"] for area in areas}  # equation 5
    records.save(
        output.file(f"{prefix}offsets.npz"),
        replace(template, loud_train=means["train"], close=means["enroll"] - means["train"], areas=offsets),
    )


def run(
    runner: Runner,
    areas: Path,
    train: Path,
    feats: Path,
    enroll: Path,
    speech: Path,
    out: Path,
    amount: AreaMeanOptions,
    vad: VadOptions,
    *,
    array: bool = False,
    array_stream: Path | None = None,
) -> None:
    sets = {"train": read_audio_dir(train), "enroll": read_audio_dir(enroll), "calibration": read_audio_dir(speech)}
    layout, features = read_layout(areas), FeatureDir(feats)
    played = {condition.name: condition for condition in read_conditions(areas) if condition.mean == "mean"}
    inputs = [train, feats, enroll, speech, *filter(None, [array_stream])]
    output = runner.claim(
        out,
        inputs,
        audio_digest(u for members in sets.values() for u in members),
        digest([layout, played]),
        amount,
        vad,
        array,
    )
    if output is None:
        return
    front_end = with_layout(features.required_front_end(), layout)
    recorded = sets.pop("calibration") if "utt2area" in sets["calibration"][0].tables and speech != enroll else []
    array = array and bool(front_end.mics) and (not recorded or from_array(recorded, front_end))
    beam = _beam_front_end(front_end, array_stream, replace(vad, vad_range=amount.array_vad_range)) if array else None
    close = [Sample(name, sample_speech(members, amount.calibration_seconds)) for name, members in sets.items()]
    distant = []
    for area in layout.areas:
        name, there = condition_name(area), [u for u in recorded if u.tables["utt2area"] == area]
        if recorded:
            distant.append(Sample(name, sample_speech(there, amount.calibration_seconds), None, array))
        else:
            distant.append(Sample(name, close[-1].utterances, played[name], array))
    results: dict[str, Measured] = {}
    for name, samples in (("close", close), ("areas", distant)):
        spectrum = results[close[-1].name].spectrum if results else None
        parts = runner.split(output, samples)
        for part in runner.map(name, measure_job, parts, front_end=front_end, beam=beam, close_spectrum=spectrum):
            results |= part

    utterances = features.utterances()
    mean = pooled_gaussian(runner, runner.split(output, utterances, costs(utterances)), View())[0].means[0]
    template = Offsets(front_end.statics(), mean, mean, mean, {}, distant=bool(recorded))
    _write(output, "", {name: result.cmvn for name, result in results.items()}, layout.areas, template)
    if beam and spectrum is not None:
        steered = {name: result.steered_cmvn for name, result in results.items() if result.steered_cmvn is not None}
        unused = np.zeros(len(beam.statics()))  # per-utterance CMN is not applied to the beam
        _write(output, "array-", steered, layout.areas, replace(template, statics=beam.statics(), train=unused))
        listeners = {area: listener for area in layout.areas if (listener := results[condition_name(area)].listener)}
        calibrated = Array(listeners, spectrum)
        records.save(output.file(LOCATED_FRONT_END), replace(front_end, array=calibrated))
        records.save(output.file("front_end.npz"), replace(beam, array=calibrated))
    output.commit()
