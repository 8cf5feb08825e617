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
    """The run."""

    config: tuple[Path, ...] = option((), "a preset such as conf/rooms.conf; repeat to run several into one report")
    enroll: Path | None = option(None, "speech of the people to recognise; without it, the toy corpus runs")
    test: tuple[Path, ...] = option((), "speech to score; may repeat")
    background: tuple[Path, ...] = option((), "other people's speech, for background models; may repeat")
    meetings: Path | None = option(None, "long recordings in which to find who spoke when, with RTTMs if there are any")
    work: Path = option(Path(), "holds data/ and exp/")
    stage: int = option(-1, "redo this stage and all later ones; -1 resumes", -1, LAST_STAGE)
    stop_stage: int = option(LAST_STAGE, "stop after this stage", 0, LAST_STAGE)
    experiment: str = option("robust", "robust, or the name of a script in local/; presets set it")


@dataclass(frozen=True)
class ConditionOptions(Options):
    """Test conditions."""

    test_conditions: str = option(
        "rooms", "play tests through --test-rooms, or from each area", choices=("rooms", "areas")
    )


@dataclass(frozen=True)
class EmbeddingWiring(Options):
    """The default experiment."""

    site: Path | None = option(
        None, "unlabelled speech of other people in the room; played through --test-rooms, if any"
    )
    site_seconds: float = option(300.0, "how much of --site is used", 10, 7200)
    fuse: tuple[Path, ...] = option(
        (), "a system's name, or a directory of scores, to join this system as `fusion`; may repeat"
    )
    embeddings: Path | None = option(
        None, "another toolkit's enroll/xvector.scp and TEST/[CONDITION/]xvector.scp, to join too"
    )


@dataclass(frozen=True)
class AreasWiring(Options):
    """The areas experiment."""

    beyond_paper: bool = option(True, "also the located and array systems, and the HMMs on MFCC")


@dataclass(frozen=True)
class RoomsWiring(Options):
    """The rooms experiment."""

    ubm: Path | None = option(None, "a Kaldi diagonal GMM to use as the baseline's UBM, in place of training one")


@dataclass(frozen=True)
class HybridWiring(Options):
    """The hybrid experiment."""

    study_states: tuple[int, ...] = option((), "repeat paper 3's study with these numbers of states", 1, 200)
    study_topologies: tuple[str, ...] = option(("R1", "R2", "R3", "R2L1", "ergodic"), "the study's topologies")
    study_gauss: int = option(8, "the study goes from 1 to this many Gaussians a state", 1, 64)


@dataclass(frozen=True)
class TrialsWiring(Options):
    """The trials experiment."""


# The experiments that come with the recipe, and the options that only their scripts read.
WIRING: dict[str, type[Options]] = {
    "robust": EmbeddingWiring,
    "neural": EmbeddingWiring,
    "trials": TrialsWiring,
    "rooms": RoomsWiring,
    "hybrid": HybridWiring,
    "areas": AreasWiring,
}
SCRIPT_GROUPS = (RunOptions, ConditionOptions, *WIRING.values())


@functools.cache
def catalogue() -> Catalogue:
    """Every option of the scripts and of every step."""
    return Catalogue([*SCRIPT_GROUPS, *(group for name in step_names() for group in Step(name).groups)])


def find(path: Path, beside: Path = Path()) -> Path:
    """A config file: the caller's if there is one, else the recipe's."""
    for candidate in (beside / path, recipe_directory() / path, recipe_directory() / "conf" / path):
        if candidate.is_file():
            return candidate.absolute()
    raise FarvoiceError(f"{path}: no such config file")


def locate_front_end(values: dict[str, Any], beside: Path = Path()) -> dict[str, Any]:
    keys = values.keys() & {"front_end", "add_front_end"}
    return values | {key: tuple(find(path, beside) for path in values[key]) for key in keys}


def read_config(path: Path) -> dict[str, Any]:
    path = find(path)
    values = catalogue().read(path)
    if "config" in values:
        raise FarvoiceError(f"{path}: a config file cannot name another; --experiment=NAME builds on conf/NAME.conf")
    return locate_front_end(values, path.parent)


def with_preset(values: dict[str, Any]) -> dict[str, Any]:
    """`values` over the preset of their experiment."""
    name = values.get("experiment", RunOptions.experiment)
    if name not in WIRING and (name in step_names() or not (recipe_directory() / "local" / f"{name}.sh").is_file()):
        raise FarvoiceError(f"--experiment {name}: there is no local/{name}.sh with the stages of an experiment")
    preset = recipe_directory() / "conf" / f"{name}.conf"
    return (read_config(preset) if preset.is_file() else {}) | values
