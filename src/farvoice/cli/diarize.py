"""`farvoice diarize`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from farvoice.audio.samples import STANDARD_INPUT
from farvoice.cli.output import add_area, add_channel, add_open_set, model_parser, show_remarks
from farvoice.diarization.formats import FORMATS
from farvoice.errors import FarvoiceError
from farvoice.files import write_text
from farvoice.kaldi.rttm import recording_name
from farvoice.live.diarize import diarize
from farvoice.live.recogniser import Recogniser
from farvoice.report.timeline import timeline_page


@contextmanager
def _progress_bar() -> Iterator[Callable[[float, float], None] | None]:
    """On a terminal only."""
    if not sys.stderr.isatty():
        yield None
        return
    from tqdm import tqdm

    with tqdm(desc="diarize", unit="s", leave=False) as bar:

        def show(done: float, total: float) -> None:
            bar.total = round(total)
            bar.update(round(done) - bar.n)

        yield show


def diarize_command(arguments: list[str]) -> None:
    about = (
        "Print who spoke when in FILE, which is audio or video; - is standard input.\n"
        "Enrolled people get their names, and the others unknown-1, unknown-2 and so on."
    )
    parser = model_parser("diarize", about, "file")
    formats = {**FORMATS, "html": timeline_page}
    parser.add_argument("--format", choices=formats, default="rttm", help="of the output (default: %(default)s)")
    parser.add_argument("--page", type=Path, metavar="HTML", help="also write the timeline as a page for a browser")
    count = "how many people speak, enrolled or not (default: found from the audio)"
    parser.add_argument("--speakers", type=int, metavar="N", help=count)
    add_channel(parser)
    add_open_set(parser)
    add_area(parser)
    given = parser.parse_intermixed_args(arguments)
    if given.page and (given.page.suffix.lower() not in (".html", ".htm") or not given.page.parent.is_dir()):
        raise FarvoiceError(f"{given.page}: --page needs a name that ends in .html, in a folder that exists")
    recogniser = Recogniser(given.model)
    with _progress_bar() as progress:
        timeline = diarize(
            recogniser, given.file, given.speakers, given.false_alarm, given.area, given.channel, progress
        )
    recording = "stdin" if given.file == STANDARD_INPUT else recording_name(given.file)
    sys.stdout.buffer.write(formats["json" if given.json else given.format](recording, timeline).encode())
    sys.stdout.flush()
    if given.page:
        write_text(given.page, timeline_page(recording, timeline))
    for speaker, seconds in timeline.talking_time.items():
        print(f"{seconds:8.1f} s  {speaker}", file=sys.stderr)
    show_remarks(timeline.remarks)
