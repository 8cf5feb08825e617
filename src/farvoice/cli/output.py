"""What the commands on a saved recogniser share: their common arguments, and how they print."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from farvoice.options import Parser
from farvoice.scoring.calibration import FALSE_ALARM


def model_parser(command: str, about: str, *positional: str) -> Parser:
    """A positional argument called "files" takes one or more, and brings --channel."""
    parser = Parser(f"farvoice {command}", about)
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model directory, such as exp/models/robust")
    for name in positional:
        if name == "files":
            parser.add_argument(name, metavar="FILE", nargs="+", help="audio or video; - is standard input")
            add_channel(parser)
        else:
            parser.add_argument(name, metavar=name.upper())
    parser.add_argument("--json", action="store_true", help="one JSON object a line, for programs")
    return parser


def add_channel(parser: Parser) -> None:
    words = "the channel to hear, counted from 0 (default: the first that has sound)"
    parser.add_argument("--channel", type=int, metavar="N", help=words)


def add_open_set(parser: Parser) -> None:
    rate = f"strangers who may be given a name, in percent (default: {FALSE_ALARM:g})"
    parser.add_argument("--false-alarm", type=float, default=FALSE_ALARM, metavar="X", help=rate)
    closed = "the talker is known to be enrolled: always name the best speaker"
    parser.add_argument("--closed-set", dest="false_alarm", action="store_const", const=None, help=closed)


def add_area(parser: Parser, words: str = "where the talker is, for a model with areas and no array") -> None:
    parser.add_argument("--area", default="", metavar="NAME", help=words)


def show_remarks(remarks: Iterable[str]) -> None:
    for remark in remarks:
        print(f"farvoice: note: {remark}", file=sys.stderr)


def say(as_json: bool, fields: dict[str, Any], plain: str) -> None:
    """An answer goes to standard output, and its remarks to standard error."""
    print(json.dumps(fields) if as_json else plain, flush=True)
    show_remarks(fields.get("remarks", ()))
