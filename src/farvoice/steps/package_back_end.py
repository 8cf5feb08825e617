"""Put the back end and calibration in BACK_END, for the network in EXTRACTOR, into one file: OUT/neural_back_end.npz.

That is the file which the package carries for `farvoice new`.
"""

from pathlib import Path

from farvoice import records
from farvoice.embeddings.network import NetworkExtractor
from farvoice.errors import FarvoiceError
from farvoice.jobs.runner import Runner
from farvoice.scoring.back_end import BackEnd
from farvoice.scoring.calibration import Calibration
from farvoice.systems.embedding_training import LEAST_SPEAKERS
from farvoice.systems.neural import PACKAGED_BACK_END, PackagedBackEnd
from farvoice.workdir.embedding_dirs import BACK_END_CALIBRATION, BACK_END_FILE, check_extractor, read_extractor


def run(runner: Runner, extractor: Path, back_end: Path, out: Path) -> None:
    if output := runner.claim(out, [extractor, back_end]):
        network = read_extractor(extractor)
        if not isinstance(network, NetworkExtractor):
            raise FarvoiceError(f"{extractor}: is not a pretrained network")
        check_extractor(network, extractor, [back_end])
        if not (back_end / BACK_END_CALIBRATION).exists():
            raise FarvoiceError(f"{back_end}: has no calibration, which needs {LEAST_SPEAKERS} speakers of 8 s each")
        scoring = records.load(back_end / BACK_END_FILE, BackEnd)
        calibration = records.load(back_end / BACK_END_CALIBRATION, Calibration)
        records.save(output.file(PACKAGED_BACK_END.name), PackagedBackEnd(network.fingerprint, scoring, calibration))
        output.commit()
