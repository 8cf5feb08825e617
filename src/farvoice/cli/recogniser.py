"""The commands that use a saved recogniser."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from farvoice.audio.pcm import ENCODINGS, PcmStream
from farvoice.live.listener import listen
from farvoice.live.recogniser import Recogniser
from farvoice.options import Parser
from farvoice.scoring.calibration import FALSE_ACCEPT, FALSE_ALARM

_UNKNOWN = "unknown"


def _parser(command: str, about: str, *positional: str) -> Parser:
    parser = Parser(f"farvoice {command}", about)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model directory, such as exp/models/robust")
    for name in positional:
        parser.add_argument(name, metavar=name.upper().rstrip("S"), nargs="+" if name == "files" else None)
    parser.add_argument("--json", action="store_true", help="one JSON object a line, for programs")
    return parser


def _add_open_set(parser: Parser) -> None:
    rate = f"strangers who may be given a name, in percent (default: {FALSE_ALARM:g})"
    parser.add_argument("--false-alarm", type=float, default=FALSE_ALARM, metavar="X", help=rate)
    closed = "the talker is known to be enrolled: always name the best speaker"
    parser.add_argument("--closed-set", dest="false_alarm", action="store_const", const=None, help=closed)


def _add_area(parser: Parser, words: str = "where the talker is, for a model with areas and no array") -> None:
    parser.add_argument("--area", default="", metavar="NAME", help=words)


def _say(as_json: bool, fields: dict[str, Any], plain: str) -> None:
    print(json.dumps(fields) if as_json else plain, flush=True)


def enroll_command(arguments: list[str]) -> None:
    parser = _parser(
        "enroll", "Add a speaker from their recordings. 20 s of speech or more is best.", "speaker", "files"
    )
    parser.add_argument(
        "--replace", action="store_true", help="if the speaker is enrolled already, replace their model"
    )
    given = parser.parse_intermixed_args(arguments)
    Recogniser(given.model).enroll(given.speaker, *given.files, replace=given.replace)
    _say(given.json, {"enrolled": given.speaker}, f"enrolled {given.speaker}")


def remove_command(arguments: list[str]) -> None:
    given = _parser("remove", "Delete a speaker's voice data from the model.", "speaker").parse_args(arguments)
    Recogniser(given.model).remove(given.speaker)
    _say(given.json, {"removed": given.speaker}, f"removed {given.speaker}")


def list_command(arguments: list[str]) -> None:
    given = _parser("list", "Print the enrolled speakers.").parse_args(arguments)
    speakers = Recogniser(given.model).speakers()
    if speakers or given.json:
        _say(given.json, {"speakers": speakers}, "\n".join(speakers))


def identify_command(arguments: list[str]) -> None:
    parser = _parser(
        "identify", "For each file: the speaker or 'unknown', then the best speakers and their scores.", "files"
    )
    parser.add_argument("--top", type=int, metavar="N", help="speakers listed (default: 3, or all with --json)")
    parser.add_argument("--together", action="store_true", help="the files are one talker: make one decision")
    _add_open_set(parser)
    _add_area(parser)
    given = parser.parse_intermixed_args(arguments)
    recogniser = Recogniser(given.model)
    for files in [given.files] if given.together else [[file] for file in given.files]:
        found = recogniser.identify(*files, false_alarm=given.false_alarm, area=given.area)
        shown = found.ranking[: max(given.top or 0, 0) or (None if given.json else 3)]
        speaker = found.speaker or _UNKNOWN
        remarks = "".join(f" ({remark})" for remark in (found.reason, found.area and f"area {found.area}") if remark)
        lines = [f"{files[0]}: {speaker}{remarks}", *(f"  {score:8.4f}  {name}" for name, score in shown)]
        ranking = [{"speaker": name, "score": score} for name, score in shown]
        _say(given.json, {"file": files[0], **asdict(found), "speaker": speaker, "ranking": ranking}, "\n".join(lines))


def verify_command(arguments: list[str]) -> int:
    about = "Is it SPEAKER? Exits 0 to accept, 1 to reject, 2 on error.\nA replayed or cloned voice is not detected."
    parser = _parser("verify", about, "speaker", "files")
    rate = f"impostors who may pass, in percent (default: {FALSE_ACCEPT:g})"
    parser.add_argument("--false-accept", type=float, default=FALSE_ACCEPT, metavar="X", help=rate)
    _add_area(parser)
    try:
        given = parser.parse_intermixed_args(arguments)
    except SystemExit:  # after --help. A claimed name of "-h" must not exit with 0, which accepts.
        return 0 if len(arguments) == 1 else 2
    recogniser = Recogniser(given.model)
    found = recogniser.verify(given.speaker, *given.files, false_accept=given.false_accept, area=given.area)
    verdict = "accept" if found.accepted else f"reject ({found.reason})"
    detail = "" if found.score is None else f": score {found.score:.4f}, threshold {found.threshold:.4f}"
    _say(given.json, {"speaker": given.speaker, **asdict(found)}, verdict + detail)
    return 0 if found.accepted else 1


def calibrate_command(arguments: list[str]) -> None:
    about = "Learn a new room or area from some minutes of speech recorded there by people who are not enrolled."
    parser = _parser("calibrate", about, "files")
    _add_area(parser, "the area that the speech came from, for a model with areas; without it, the whole room is new")
    given = parser.parse_intermixed_args(arguments)
    thresholds = Recogniser(given.model).calibrate(*given.files, area=given.area)
    plain = "calibrated" + (", thresholds included" if thresholds else "; too little speech to set thresholds")
    _say(given.json, {"calibrated": True, "thresholds": thresholds}, plain)


def listen_command(arguments: list[str]) -> None:
    parser = _parser(
        "listen", "Read WAV or raw PCM from standard input, and print a JSON line for each stretch of speech."
    )
    parser.add_argument("--rate", type=int, default=16000, metavar="HZ", help="of raw input (default: %(default)s)")
    parser.add_argument("--channels", type=int, default=1, metavar="N", help="of raw input (default: %(default)s)")
    parser.add_argument("--encoding", choices=ENCODINGS, default="s16le", help="of raw input (default: %(default)s)")
    _add_open_set(parser)
    _add_area(parser)
    given = parser.parse_args(arguments)
    recogniser = Recogniser(given.model)
    if sys.stdin.isatty():
        parser.error("pipe audio in, as with: arecord -f S16_LE -r 16000 | farvoice listen MODEL")
    stream = PcmStream(sys.stdin.buffer, given.rate, given.channels, given.encoding)  # type: ignore[arg-type]
    for event in listen(recogniser, stream, stream.rate, given.false_alarm, given.area):
        _say(True, asdict(event) | {"speaker": event.speaker or _UNKNOWN}, "")
