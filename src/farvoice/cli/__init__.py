"""The `farvoice` command. Each command is imported only when it is called."""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from farvoice import __version__
from farvoice.errors import EXPECTED, FarvoiceError, explain
from farvoice.jobs import GC_THRESHOLD, THREAD_VARIABLES

# Command: the module whose function of that name runs it, and its line in the help.
COMMANDS = {
    "run": ("recipe.session", "run the recipe, as ./run.sh does"),
    "init": ("recipe.install", "write an editable copy of the recipe"),
    "new": ("cli.networks", "make a recogniser that is ready to enrol, with no training"),
    "enroll": ("cli.recogniser", "add a speaker to a saved recogniser"),
    "remove": ("cli.recogniser", "delete a speaker's voice data"),
    "list": ("cli.recogniser", "print the enrolled speakers"),
    "identify": ("cli.recogniser", "who speaks in these files?"),
    "verify": ("cli.recogniser", "is this the person that it claims to be?"),
    "embed": ("cli.networks", "print the embeddings of these files"),
    "calibrate": ("cli.recogniser", "learn a new room or area"),
    "listen": ("cli.listen", "name the talkers in audio from standard input, as they speak"),
    "diarize": ("cli.diarize", "who spoke when in a recording?"),
    "step": ("recipe.single", "run one step of the recipe, as the scripts in steps/, utils/ and local/ do"),
}
ERROR_STATUS = 2  # 1 is the answer "no" from verify


def show_error(error: Exception) -> None:
    print(f"farvoice: error: {explain(error)}", file=sys.stderr)


def _dispatch(arguments: Sequence[str]) -> int:
    name = arguments[0] if arguments else "--help"
    if name == "--version":
        print(f"farvoice {__version__}")
    elif name in ("-h", "--help"):
        print("usage: farvoice COMMAND ...   (each command has --help)\n")
        print("\n".join(f"  {command:10} {words}" for command, (_, words) in COMMANDS.items()))
    elif name in COMMANDS:
        module = importlib.import_module(f"farvoice.{COMMANDS[name][0]}")
        return getattr(module, f"{name}_command")(list(arguments[1:])) or 0
    else:
        raise FarvoiceError(f"unknown command '{name}' (see farvoice --help)")
    return 0


def _fill_closed_streams() -> None:
    """Otherwise the next file that we open takes a closed stream's number, and gets what is printed."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdout, sys.stderr = sys.stdout or os.fdopen(1, "w"), sys.stderr or os.fdopen(2, "w")


def main() -> None:
    _fill_closed_streams()
    # Work is shared between jobs, not BLAS threads. This must come before NumPy is imported.
    for variable in THREAD_VARIABLES:
        os.environ[variable] = "1"
    gc.set_threshold(GC_THRESHOLD)
    for number in (signal.SIGINT, signal.SIGTERM):  # also where a shell started us with Ctrl-C ignored
        signal.signal(number, signal.default_int_handler)
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, who wants only the exit status
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
    try:
        status = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except EXPECTED as error:
        show_error(error)
        status = ERROR_STATUS
    except KeyboardInterrupt:
        print("farvoice: interrupted", file=sys.stderr)
        status = 128 + signal.SIGINT
    except Exception:
        sys.excepthook(*sys.exc_info())
        status = ERROR_STATUS
    gc.freeze()  # spares the last collection
    sys.exit(status)
