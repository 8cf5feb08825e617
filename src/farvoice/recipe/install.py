"""Where the recipe's top-level files are, and `farvoice init`."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import farvoice
from farvoice.errors import FarvoiceError
from farvoice.options import Parser

_FILES = ("run.sh", "path.sh", "cmd.sh", "conf", "local", "steps", "utils")
_CHECKOUT_PYTHON = '"$FARVOICE_RECIPE/.venv/bin/python"'


def packaged_recipe() -> Path:
    """Inside the wheel; or the checkout, for an editable installation."""
    package = Path(farvoice.__file__).parent
    return package / "egs" if (package / "egs").is_dir() else package.parents[1]


def recipe_directory() -> Path:
    """The recipe whose path.sh was sourced, else the packaged one."""
    return Path(os.environ.get("FARVOICE_RECIPE") or packaged_recipe())


def init_command(arguments: list[str]) -> None:
    parser = Parser("farvoice init", "Write an editable copy of the recipe, which uses this installation.")
    parser.add_argument("directory", type=Path)
    target, recipe = parser.parse_args(arguments).directory, packaged_recipe()
    for name in _FILES:
        if os.path.lexists(target / name):
            raise FarvoiceError(f"{target / name} exists already; choose another directory")
    target.mkdir(parents=True, exist_ok=True)
    for name in _FILES:
        (shutil.copytree if (recipe / name).is_dir() else shutil.copy)(recipe / name, target / name)
    environment = (target / "path.sh").read_text("utf-8")
    (target / "path.sh").write_text(environment.replace(_CHECKOUT_PYTHON, shlex.quote(sys.executable)), "utf-8")
    print(f"Wrote the recipe. Run it with {target / 'run.sh'}")
