"""`farvoice listen`."""

import json
from dataclasses import asdict

from farvoice.audio.encodings import ENCODINGS
from farvoice.audio.samples import standard_input
from farvoice.audio.stream import AudioStream
from farvoice.cli.output import add_area, add_channel, add_open_set, model_parser, show_remarks
from farvoice.live.listener import listen
from farvoice.live.recogniser import Recogniser
from farvoice.names import UNKNOWN


def listen_command(arguments: list[str]) -> None:
    parser = model_parser(
        "listen",
        "Read any audio from standard input, and print a JSON line for each stretch of speech.",
    )
    parser.add_argument("--rate", type=int, default=16000, metavar="HZ", help="of raw input (default: %(default)s)")
    parser.add_argument("--channels", type=int, default=1, metavar="N", help="of raw input (default: %(default)s)")
    parser.add_argument("--encoding", choices=ENCODINGS, default="s16le", help="of raw input (default: %(default)s)")
    add_channel(parser)
    add_open_set(parser)
    add_area(parser)
    given = parser.parse_args(arguments)
    recogniser = Recogniser(given.model)
    source = standard_input(example="arecord -t raw -f S16_LE -r 16000 | farvoice listen MODEL")
    stream = AudioStream(source, given.rate, given.channels, given.encoding)
    heard_speech, shown = False, set[str]()
    for event in listen(recogniser, stream, stream.rate, given.false_alarm, given.area, given.channel):
        print(json.dumps(asdict(event) | {"speaker": event.speaker or UNKNOWN}), flush=True)
        show_remarks(remark for remark in event.remarks if remark not in shown)
        heard_speech, shown = True, shown | set(event.remarks)
    if not heard_speech:
        raw = stream.read_as_raw and f"; it was read as raw {stream.read_as_raw} (see --encoding, --rate, --channels)"
        show_remarks([f"the stream ended, and no speech was heard in it{raw}"])
