"""Make the extractor of `neural` from the pretrained networks, into OUT/extractor.npz and OUT/front_end.npz.

This is the only step that may download, and it starts no jobs. OUT also gets the package's back end and calibration,
if they were made for this network.

--plain DIR   also gets the same network as its makers use it: on all the frames of one channel
"""

from dataclasses import replace
from pathlib import Path

from farvoice import records
from farvoice.jobs.runner import Runner
from farvoice.settings import FrontEndOptions, NetworkOptions
from farvoice.store.networks import find_networks
from farvoice.systems.neural import PACKAGED_BACK_END, neural_front_end, packaged_back_end
from farvoice.vad.energy import EnergyDetector, VadOptions
from farvoice.workdir.embedding_dirs import BACK_END_CALIBRATION, BACK_END_FILE, commit_extractor


def run(
    runner: Runner, out: Path, chosen: NetworkOptions, hearing: FrontEndOptions, *, plain: Path | None = None
) -> None:
    files = find_networks(chosen.network)
    inputs = [*files, PACKAGED_BACK_END]
    output, plain_output = (runner.claim(path, inputs, hearing.channel) if path else None for path in (out, plain))
    if not (output or plain_output):
        return
    from farvoice.store.new_model import read_networks  # loads onnx, which no other step needs

    extractor, detector = read_networks(*files)
    front_end = neural_front_end(extractor, detector, hearing.channel)
    if output:
        if packaged := packaged_back_end(extractor):
            records.save(output.file(BACK_END_FILE), packaged.back_end)
            records.save(output.file(BACK_END_CALIBRATION), packaged.calibration)
        commit_extractor(output, extractor, front_end)
    if plain_output:
        commit_extractor(plain_output, extractor, replace(front_end, detector=EnergyDetector(VadOptions("none"))))
