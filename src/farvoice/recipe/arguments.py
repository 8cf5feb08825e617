"""run.sh's command line: its help, and the checked settings of each experiment that it asks for."""

import os
import sys
from collections import Counter
from pathlib import Path

from farvoice.corpora.meetings import read_meetings
from farvoice.errors import FarvoiceError
from farvoice.features.cepstra import CepstraOptions
from farvoice.features.stream import StreamOptions
from farvoice.jobs.outputs import read_stamp
from farvoice.options import Catalogue, Parser, build, flag
from farvoice.recipe.config import WIRING, RunOptions, catalogue, locate_front_end, read_config, with_preset
from farvoice.settings import Settings
from farvoice.store.networks import NetworksUnavailableError, find_networks
from farvoice.vad.energy import VadOptions

_TOY_EXPERIMENTS = ("rooms", "hybrid", "areas", "robust")
_ABOUT = """Speaker identification and verification across a reverberant room, in eight stages.

With no data, every experiment runs on a toy corpus. With data and no --config, neural and robust run.
Speech is a Kaldi data directory, a folder with one for each speaker, or a CSV of speaker and path.
The command line beats the config file. Defaults are shown as they are before any preset changes them."""
_MORE_HELP = "run.sh --help-all lists every option."
_COMMON_OPTIONS = {
    "Speech": ("enroll", "test", "background", "site", "trials", "channel", "lexicon"),
    "Test conditions": ("test_rooms", "snr", "noise", "group"),
    "Results": ("false_accept", "false_alarm"),
    "The run": ("config", "network", "work", "stage", "stop_stage", "nj", "cmd"),
}


def test_name(path: Path) -> str:
    return Path(os.path.abspath(path)).name if path.is_dir() else path.stem


def _check(run: RunOptions) -> None:
    if run.stage > run.stop_stage:
        raise FarvoiceError(f"--stage {run.stage} is after --stop-stage {run.stop_stage}")
    if run.enroll is None and (run.test or run.background):
        raise FarvoiceError("--test and --background need --enroll")
    if run.meetings:
        if run.enroll is None or run.experiment in WIRING.keys() - {"neural", "robust"}:
            raise FarvoiceError(
                "--meetings needs --enroll, and the neural or robust experiment; steps/diarize.sh takes any recogniser"
            )
        read_meetings(run.meetings)
    for name, count in Counter(map(test_name, run.test)).items():
        if count > 1:
            raise FarvoiceError(f"two --test sets are called '{name}', so their results would mix; rename or link one")
    for source in filter(None, (run.enroll, run.meetings, *run.test, *run.background)):
        if not source.exists():
            raise FarvoiceError(f"{source}: no such file or directory")
        if run.work.resolve().is_relative_to(source.resolve()):
            raise FarvoiceError(f"the work directory is inside {source}, which is only to be read; give another --work")
    made_from = read_stamp(run.work / "data" / run.experiment / "enroll").get("sources", [])
    if run.enroll is None and any(not Path(source).match("data/toy/enroll") for source in made_from):
        raise FarvoiceError(f"the toy run would replace the run on {made_from[0]} in {run.work}; give another --work")


def _check_wiring_options(typed: Settings, experiments: list[str]) -> None:
    """Refuse an option that only another experiment reads. A user's experiment may read any."""
    if any(name not in WIRING for name in experiments):
        return
    unread = typed.keys() - Catalogue(WIRING[name] for name in experiments).fields.keys()
    for owner, group in WIRING.items():
        for name in sorted(unread & Catalogue([group]).fields.keys()):
            raise FarvoiceError(f"{flag(name)} is for the {owner} experiment, which this run does not have")


def _check_feature_options(typed: Settings, experiments: list[str]) -> None:
    if {"neural", "trials"}.issuperset(experiments):
        for name in sorted(
            typed.keys()
            & {"front_end", "add_front_end", *Catalogue([CepstraOptions, StreamOptions, VadOptions]).fields}
        ):
            raise FarvoiceError(
                f"{flag(name)} does not apply to {experiments[0]}, whose networks decide the features and the VAD"
            )


def _with_neural(robust: Settings, typed: Settings) -> list[Settings]:
    """The experiments for a user's data. A run has one `fusion`, which is robust's."""
    try:
        find_networks(typed.get("network"))
    except NetworksUnavailableError as error:
        if "network" in typed:
            raise
        print(f"farvoice: robust runs alone, since neural lacks its networks: {error}", file=sys.stderr)
        return [robust]
    shared = {name: value for name, value in typed.items() if name not in ("fuse", "embeddings")}
    return [with_preset(shared | {"experiment": "neural"}), robust]


def typed_options(arguments: list[str]) -> Settings:
    """The options on the command line. A request for help is answered here."""
    typed, rest = catalogue().split(arguments, ["--help", "--help-all"])
    if rest:
        parser = Parser("run.sh", _ABOUT, usage="run.sh [--name value]...", epilog=_MORE_HELP)
        if "--help-all" in rest:
            parser.epilog, rest = None, ["--help"]
            catalogue().describe(parser)
        else:
            for heading, names in _COMMON_OPTIONS.items():
                catalogue().describe_some(parser, heading, names)
        parser.parse_args(rest)
    return locate_front_end(typed)


def experiments_of(typed: Settings) -> list[Settings]:
    """The settings of each experiment of the run."""
    files = [read_config(path) for path in typed.get("config", ())]
    if not files:
        files = [{}] if typed.keys() & {"enroll", "experiment"} else [{"experiment": name} for name in _TOY_EXPERIMENTS]
    experiments = [with_preset(values | typed) for values in files]
    runs = [build(RunOptions, values) for values in experiments]
    if len({run.experiment for run in runs}) < len(runs):
        raise FarvoiceError("two --config files are the same experiment; run variants in separate --work directories")
    if len({(run.work, run.stage, run.stop_stage) for run in runs}) > 1:
        raise FarvoiceError("the --config files disagree about --work, --stage or --stop-stage")
    played = {
        (name, *map(values.get, ("test_conditions", "group")))
        for values in experiments
        for name in map(test_name, values.get("test", ()))
    }
    if len(played) > len({name for name, _, _ in played}):
        raise FarvoiceError(
            "experiments that share a test set and a report must agree on --test-conditions and --group"
        )
    _check_wiring_options(typed, [run.experiment for run in runs])
    _check_feature_options(typed, [run.experiment for run in runs])
    for run in runs:
        _check(run)
    chose_nothing = "enroll" in typed and not typed.keys() & {"config", "experiment"}
    return _with_neural(experiments[0], typed) if chose_nothing else experiments
