"""Put one of paper 1's systems together, for the enrolment features in DATA.

METHOD is none, cmn, picmn or pdcmn, which give gmm-METHOD, hmm-METHOD and combined-METHOD; or located, which gives
combined-pdcmn-located; or array. MEANS, UBM and HMMS are the outputs of stages 3 and 4.

--stream N      the stream that the HMMs were trained on (1); with 0, the MFCC, the systems' names end in -mfcc
--background DIR  other people's features, close and noisy, as DATA's are: also make models for noise
--alphas FILE   a sweep on held-out speech, from steps/sweep_alpha.sh: adds combined-METHOD-alpha
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from farvoice import records
from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import Runner
from farvoice.kaldi.dubm import read_dubm
from farvoice.models.hmm import HmmSet
from farvoice.options import Options, option
from farvoice.scoring.alpha import AlphaSweep
from farvoice.systems.areas import METHODS, Areas, Offsets
from farvoice.systems.frontend import FrontEnd, Speech
from farvoice.systems.hybrid import SpeakerGmmOptions
from farvoice.systems.syllables import SyllableModels, SyllableSpeakerOptions
from farvoice.workdir.area_layout import LOCATED_FRONT_END
from farvoice.workdir.feature_dirs import HMM_FILE, FeatureDir, SpeechReader
from farvoice.workdir.model_dirs import commit_model, enrolment_digest

_BACKGROUND_SECONDS = 300  # behind the background's models for noise


@dataclass(frozen=True)
class CombinationOptions(Options):
    """GMMs and HMMs together."""

    alpha: float = option(0.7, "the weight of the HMMs", 0, 1)
    array_alpha: float = option(0.3, "the same in `array`, whose GMMs see more of the spectrum", 0, 1)
    gmm_delta_order: int = option(1, "orders of the first stream's deltas that the GMMs see", 0, 3)


def _sample(directory: FeatureDir, frame_seconds: float) -> Iterable[Speech]:
    utterances = directory.utterances()
    seconds = frame_seconds * sum(int(utterance.tables["utt2num_frames"]) for utterance in utterances)
    return map(SpeechReader(), utterances[:: math.ceil(seconds / _BACKGROUND_SECONDS)])


def _alphas(method: str, combination: CombinationOptions, on_mfcc: bool) -> dict[str, float]:
    alpha = combination.alpha
    if method in ("located", "array"):
        return {"array": combination.array_alpha} if method == "array" else {"combined-pdcmn-located": alpha}
    if on_mfcc:
        return {f"hmm-{method}-mfcc": 1.0, f"combined-{method}-mfcc": alpha}
    return {f"gmm-{method}": 0.0, f"hmm-{method}": 1.0, f"combined-{method}": alpha}


def run(
    runner: Runner,
    method: str,
    means: Path,
    ubm: Path,
    hmms: Path,
    data: Path,
    out: Path,
    combination: CombinationOptions,
    speakers: SpeakerGmmOptions,
    adaptation: SyllableSpeakerOptions,
    *,
    stream: int = 1,
    background: Path | None = None,
    alphas: Path | None = None,
) -> None:
    if method not in (*METHODS, "array"):
        raise FarvoiceError(f"the method must be one of {', '.join(METHODS)} and array, not '{method}'")
    enrolment, others = FeatureDir.under(data), FeatureDir.under(background) if background else []
    others = [copy for copy in others if copy.condition().name in {each.condition().name for each in enrolment}]
    if len(others) != (len(enrolment) if len(enrolment) > 1 else 0):
        raise FarvoiceError(f"{data}: --background must be given if, and only if, both hold the same noisy copies")
    inputs = [means, ubm, hmms / HMM_FILE, *(copy.path for copy in others), *filter(None, [alphas])]
    output = runner.claim(out, inputs, method, enrolment_digest(enrolment), combination, speakers, adaptation, stream)
    if output is None:
        return
    front_end, steered = enrolment[0].required_front_end(), method == "array"
    if steered:
        front_end = FeatureDir(means).required_front_end()
    elif method == "located":
        front_end = records.load(means / LOCATED_FRONT_END, FrontEnd)
    first, mixture = front_end.streams[0], read_dubm(ubm)
    dim = replace(first, after=replace(first.after, delta_order=combination.gmm_delta_order)).dim
    weights = _alphas(method, combination, stream == 0)
    system = Areas(
        method="located" if steered else method,
        alphas=weights | ({f"combined-{method}-alpha": combination.alpha} if alphas else {}),
        offsets=records.load(means / ("array-offsets.npz" if steered else "offsets.npz"), Offsets),
        ubm=replace(mixture, means=mixture.means[:, :dim], covariances=mixture.covariances[:, :dim]),
        speakers=speakers,
        syllables=SyllableModels(records.load(hmms / HMM_FILE, HmmSet), front_end.streams[stream].statics, adaptation),
        hmm_columns=front_end.columns(stream),
        frame_seconds=front_end.frame_seconds,
        area_alphas=records.load(alphas, AlphaSweep).best(combination.alpha) if alphas else {},
    )
    if others:
        clean, *noisy = (_sample(copy, front_end.frame_seconds) for copy in others)
        system = system.with_noisy_background(clean, itertools.chain(*noisy))
    output.labels["alphas"] = system.area_alphas
    commit_model(output, system, enrolment, front_end)
