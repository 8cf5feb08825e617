"""The options of a whole run, and its config files."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from farvoice.errors import FarvoiceError
from farvoice.options import Catalogue, Options, option
from farvoice.recipe.install import recipe_directory
from farvoice.recipe.steps import Step, step_names

LAST_STAGE = 7


@dataclass(frozen=True)
class RunOptions(Options):
    """The run. Speech is a Kaldi data directory, a folder with one for each speaker, or a CSV of speaker and path."""

    config: tuple[Path, ...] = option((), "a preset such as conf/rooms.conf; repeat to run several into one report")
    enroll: Path | None = option(None, "speech of the people to recognise; without it, the toy corpus runs")
    test: tuple[Path, ...] = option((), "speech to score; may repeat")
    background: tuple[Path, ...] = option((), "other people's speech, for background models; may repeat")
    work: Path = option(Path(), "holds data/ and exp/")
    stage: int = option(-1, "redo this stage and all later ones; -1 resumes", -1, LAST_STAGE)
    stop_stage: int = option(LAST_STAGE, "stop after this stage", 0, LAST_STAGE)
    experiment: str = option("robust", "which local/NAME.sh wires the stages; presets set it")


@dataclass(frozen=True)
class WiringOptions(Options):
    """Choices that the scripts in local/ act on.

    Help that starts with an experiment's name and a colon ties the option to that experiment.
    """

    site: Path | None = option(
        None, "robust: unlabelled speech of other people in the room; played through --test-rooms, if any"
    )
    site_seconds: float = option(300.0, "robust: how much of --site is used", 10, 7200)
    fuse: tuple[Path, ...] = option(
        (), "robust: a system's name, or a directory of scores, to join it as `fusion`; may repeat"
    )
    embeddings: Path | None = option(
        None, "robust: another toolkit's enroll/xvector.scp and TEST/[CONDITION/]xvector.scp, to join too"
    )
    test_conditions: str = option(
        "rooms", "play tests through --test-rooms, or from each area", choices=("rooms", "areas")
    )
    beyond_paper: bool = option(True, "areas: also the located and array systems, and the HMMs on MFCC")
    ubm: Path | None = option(
        None, "rooms: a Kaldi diagonal GMM to use as the baseline's UBM, in place of training one"
    )
    study_states: tuple[int, ...] = option((), "hybrid: repeat paper 3's study with these numbers of states", 1, 200)
    study_topologies: tuple[str, ...] = option(("R1", "R2", "R3", "R2L1", "ergodic"), "hybrid: the study's topologies")
    study_gauss: int = option(8, "hybrid: the study goes from 1 to this many Gaussians a state", 1, 64)


@functools.cache
def catalogue() -> Catalogue:
    """Every option of every step."""
    return Catalogue([RunOptions, *(group for name in step_names() for group in Step(name).groups), WiringOptions])


def find(path: Path, beside: Path = Path()) -> Path:
    """A config file: the caller's if there is one, else the recipe's."""
    for candidate in (beside / path, recipe_directory() / path, recipe_directory() / "conf" / path):
        if candidate.is_file():
            return candidate.absolute()
    raise FarvoiceError(f"{path}: no such config file")


def locate_front_end(values: dict[str, Any], beside: Path = Path()) -> dict[str, Any]:
    return values | {key: tuple(find(path, beside) for path in values[key]) for key in values if key == "front_end"}


def read_config(path: Path) -> dict[str, Any]:
    path = find(path)
    values = catalogue().read(path)
    if "config" in values:
        raise FarvoiceError(f"{path}: a config file cannot name another; --experiment=NAME builds on conf/NAME.conf")
    return locate_front_end(values, path.parent)


def with_preset(values: dict[str, Any]) -> dict[str, Any]:
    """`values` over the preset of their experiment."""
    name = values.get("experiment", RunOptions.experiment)
    wiring = recipe_directory() / "local" / f"{name}.sh"
    if not wiring.is_file() or "score_tests()" not in wiring.read_text("utf-8"):
        raise FarvoiceError(f"--experiment {name}: there is no local/{name}.sh that wires an experiment")
    preset = recipe_directory() / "conf" / f"{name}.conf"
    return (read_config(preset) if preset.is_file() else {}) | values
