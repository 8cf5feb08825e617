"""The commands that make a recogniser from the pretrained networks, and print embeddings."""

import contextlib
import json
from collections import Counter
from pathlib import Path

from farvoice.cli import ERROR_STATUS, show_error
from farvoice.cli.output import model_parser, say
from farvoice.errors import AudioError, FarvoiceError
from farvoice.files import write_lines
from farvoice.live.recogniser import Recogniser
from farvoice.native.quick_start import QUICK_START
from farvoice.store.networks import MODELS_VARIABLE

_NO_BACK_END = (
    "farvoice has no back end for this network, so the model compares plain cosines and has no thresholds: it cannot "
    "verify, or answer 'unknown'. To train them: farvoice run --config conf/neural.conf --network FILE --enroll DIR "
    "--background DIR"
)


def new_command(arguments: list[str]) -> None:
    from farvoice.workdir.area_layout import read_mics  # loads the recipe's readers, which `embed` does not need

    about = (
        "Make an empty recogniser in the new directory MODEL, ready for `farvoice enroll`.\n"
        f"Its two networks (30 MB) are downloaded once, or taken from the folder that {MODELS_VARIABLE} names."
    )
    parser = model_parser("new", about)
    parser.add_argument("--network", type=Path, metavar="FILE", help="an ONNX export of WeSpeaker or 3D-Speaker")
    array = "a table of an array's microphones, `channel x y z` in metres: its recordings are then beamformed"
    parser.add_argument("--mics", type=Path, metavar="FILE", help=array)
    given = parser.parse_args(arguments)
    mics = read_mics(given.mics) if given.mics else None
    has_thresholds = Recogniser.new(given.model, given.network, mics).threshold(1, 1) is not None
    fields = {"model": str(given.model), "remarks": [] if has_thresholds else [_NO_BACK_END]}
    say(given.json, fields, f"made {given.model}")


def _archive_keys(files: list[str]) -> list[str]:
    """A file's name without its folder and suffix. Kaldi's keys have no spaces."""
    keys = ["_".join(Path(file).stem.split()) for file in files]
    for key, count in Counter(keys).items():
        if count > 1:
            raise FarvoiceError(f"{count} files would have the key '{key}' in the archive; rename or link them")
    return keys


def embed_command(arguments: list[str]) -> int:
    about = (
        "For each file, the embedding of its speech before the back end: one JSON object a line, or a Kaldi archive.\n"
        "A file without speech, or that cannot be read, is reported; the others are still embedded, with status 2."
    )
    parser = model_parser("embed", about, "files")
    words = "write the Kaldi archive FILE.ark, and FILE.scp beside it; keys are the files' names without their suffixes"
    parser.add_argument("--ark", type=Path, metavar="FILE.ark", help=words)
    given = parser.parse_intermixed_args(arguments)
    if given.ark and given.ark.suffix != ".ark":
        parser.error("the name after --ark must end in .ark")
    QUICK_START.allow()
    recogniser, status, script = Recogniser(given.model), 0, []
    keys = _archive_keys(given.files) if given.ark else given.files
    with contextlib.ExitStack() as stack:
        if given.ark:
            from farvoice.kaldi.ark import writing_ark

            write = stack.enter_context(writing_ark(given.ark, given.ark.parent.absolute()))
        for file, key in zip(given.files, keys, strict=True):
            try:
                vector = recogniser.embed(file, channel=given.channel)
            except (AudioError, OSError) as error:
                show_error(error)
                status = ERROR_STATUS
                continue
            if given.ark:
                script.append(f"{key} {write(key, vector)}")
            else:
                print(json.dumps({"file": file, "embedding": [float(str(value)) for value in vector]}), flush=True)
    if given.ark:
        write_lines(given.ark.with_suffix(".scp"), sorted(script))
    return status
