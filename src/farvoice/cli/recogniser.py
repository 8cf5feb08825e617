"""The commands that enrol people in a saved recogniser, and recognise them in files."""

from dataclasses import asdict

from farvoice.cli import ERROR_STATUS, show_error
from farvoice.cli.output import add_area, add_channel, add_open_set, model_parser, say, show_remarks
from farvoice.errors import AudioError
from farvoice.live.answers import Identification
from farvoice.live.recogniser import Recogniser
from farvoice.names import UNKNOWN
from farvoice.native.quick_start import QUICK_START
from farvoice.scoring.calibration import FALSE_ACCEPT


def enroll_command(arguments: list[str]) -> None:
    about = "Add a speaker from their recordings. 20 s of speech or more is best."
    parser = model_parser("enroll", about, "speaker", "files")
    parser.add_argument("--replace", action="store_true", help="if the speaker is enrolled, replace their model")
    parser.add_argument("--rttm", metavar="RTTM", help="FILE is a meeting, and this says who spoke when in it")
    parser.add_argument("--label", metavar="LABEL", help="the speaker's label in the RTTM, such as unknown-1")
    given = parser.parse_intermixed_args(arguments)
    if bool(given.rttm) != bool(given.label) or (given.rttm and len(given.files) > 1):
        parser.error("to enrol from a meeting, give one FILE with both --rttm and --label")
    QUICK_START.allow()
    recogniser, audio = Recogniser(given.model), given.files
    if given.rttm:
        from farvoice.kaldi.rttm import turns_of_file
        from farvoice.live.diarize import speech_of  # loads all of diarisation

        audio = [speech_of(audio[0], turns_of_file(given.rttm, audio[0]), given.label)]
    done = recogniser.enroll(given.speaker, *audio, replace=given.replace, channel=given.channel)
    fields = {"enrolled": done.speaker, "seconds": done.seconds, "remarks": done.remarks}
    say(given.json, fields, f"enrolled {done.speaker}")


def remove_command(arguments: list[str]) -> None:
    given = model_parser("remove", "Delete a speaker's voice data from the model.", "speaker").parse_args(arguments)
    Recogniser(given.model).remove(given.speaker)
    say(given.json, {"removed": given.speaker}, f"removed {given.speaker}")


def list_command(arguments: list[str]) -> None:
    given = model_parser("list", "Print the enrolled speakers.").parse_args(arguments)
    speakers, damaged = Recogniser(given.model).inspect()
    if speakers or given.json:
        say(given.json, {"speakers": speakers}, "\n".join(speakers))
    show_remarks(damaged)


def _show_identification(file: str, found: Identification, top: int | None, as_json: bool) -> None:
    shown = found.ranking[: max(top or 0, 0) or (None if as_json else 3)]
    speaker = found.speaker or UNKNOWN
    details = "".join(f" ({detail})" for detail in (found.reason, found.area and f"area {found.area}") if detail)
    lines = [f"{file}: {speaker}{details}", *(f"  {score:8.4f}  {name}" for name, score in shown)]
    ranking = [{"speaker": name, "score": score} for name, score in shown]
    say(as_json, {"file": file, **vars(found), "speaker": speaker, "ranking": ranking}, "\n".join(lines))


def identify_command(arguments: list[str]) -> int:
    about = (
        "For each file: the speaker or 'unknown', then the best speakers and their scores.\n"
        "A file that cannot be read is reported, the others are still answered, and the exit status is 2."
    )
    parser = model_parser("identify", about, "files")
    parser.add_argument("--top", type=int, metavar="N", help="speakers listed (default: 3, or all with --json)")
    parser.add_argument("--together", action="store_true", help="the files are one talker: make one decision")
    add_open_set(parser)
    add_area(parser)
    given = parser.parse_intermixed_args(arguments)
    QUICK_START.allow()
    recogniser, status = Recogniser(given.model), 0
    for files in [given.files] if given.together else [[file] for file in given.files]:
        try:
            found = recogniser.identify(*files, false_alarm=given.false_alarm, area=given.area, channel=given.channel)
        except (AudioError, OSError) as error:
            show_error(error)
            status = ERROR_STATUS
        else:
            _show_identification(files[0], found, given.top, given.json)
    return status


def verify_command(arguments: list[str]) -> int:
    about = "Is it SPEAKER? Exits 0 to accept, 1 to reject, 2 on error.\nA replayed or cloned voice is not detected."
    parser = model_parser("verify", about, "speaker", "files")
    rate = f"impostors who may pass, in percent (default: {FALSE_ACCEPT:g})"
    parser.add_argument("--false-accept", type=float, default=FALSE_ACCEPT, metavar="X", help=rate)
    add_area(parser)
    try:
        given = parser.parse_intermixed_args(arguments)
    except SystemExit:  # after --help. A claimed name of "-h" must not exit with 0, which accepts.
        return 0 if len(arguments) == 1 else ERROR_STATUS
    QUICK_START.allow()
    found = Recogniser(given.model).verify(
        given.speaker, *given.files, false_accept=given.false_accept, area=given.area, channel=given.channel
    )
    verdict = "accept" if found.accepted else f"reject ({found.reason})"
    detail = "" if found.score is None else f": score {found.score:.4f}, threshold {found.threshold:.4f}"
    say(given.json, {"speaker": given.speaker, **asdict(found)}, verdict + detail)
    return 0 if found.accepted else 1


def calibrate_command(arguments: list[str]) -> None:
    about = "Learn a new room or area from some minutes of speech recorded there by people who are not enrolled."
    parser = model_parser("calibrate", about)
    parser.add_argument("files", metavar="FILE", nargs="*")
    parser.add_argument("--undo", action="store_true", help="forget all that calibrate has learnt; takes no files")
    add_channel(parser)
    add_area(parser, "the area that the speech came from, for a model with areas; without it, the whole room is new")
    given = parser.parse_intermixed_args(arguments)
    if given.undo == bool(given.files):
        parser.error("give either files or --undo")
    if given.undo:
        Recogniser(given.model).undo_calibration()
        say(given.json, {"calibrated": False}, "calibration undone")
    else:
        done = Recogniser(given.model).calibrate(*given.files, area=given.area, channel=given.channel)
        plain = "calibrated" + (", thresholds included" if done.thresholds else "; the thresholds are as they were")
        say(given.json, {"calibrated": True, **asdict(done)}, plain)
