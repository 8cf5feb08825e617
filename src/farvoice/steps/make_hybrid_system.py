"""Put paper 3's systems NAME-raw and NAME together: the background HMM in MODEL, and enrolment features as in DATA.

--plain FILE       a background GMM, for a third system, NAME-gmm, that normalises by it in place of the HMM
--by-energy true   take the speech frames from the VAD stored with the features, not from the HMM
"""

from pathlib import Path

from farvoice import records
from farvoice.jobs.runner import Runner
from farvoice.kaldi.dubm import read_dubm
from farvoice.models.hmm import HmmSet
from farvoice.systems.frontend import frame_seconds
from farvoice.systems.hybrid import Hybrid, SpeakerGmmOptions
from farvoice.vad.hmm import Segmenter
from farvoice.workdir.feature_dirs import HMM_FILE, FeatureDir
from farvoice.workdir.model_dirs import commit_model, enrolment_digest


def run(
    runner: Runner,
    name: str,
    model: Path,
    data: Path,
    out: Path,
    speakers: SpeakerGmmOptions,
    *,
    plain: Path | None = None,
    by_energy: bool = False,
) -> None:
    enrolment = [FeatureDir(data)]
    inputs = [model / HMM_FILE, *filter(None, [plain])]
    if output := runner.claim(out, inputs, name, enrolment_digest(enrolment), speakers, by_energy):
        segmenter = Segmenter(records.load(model / HMM_FILE, HmmSet))
        shift = frame_seconds(enrolment[0].front_end())
        system = Hybrid(name, segmenter, read_dubm(plain) if plain else None, by_energy, speakers, shift)
        commit_model(output, system, enrolment)
