"""Set-up, and installations: from a wheel, from a git URL, and with the oldest libraries that are allowed."""

import shutil
import sys
import tomllib

import pytest
from helpers import ENV, ROOT, call, compressed, read_results, rooms_arguments
from tiny_networks import write_networks


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_path_sh_finds_the_recipe_from_any_directory(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not on PATH")
    assert call(shell, "-c", f'. "{ROOT}/path.sh"; echo "$FARVOICE_RECIPE"', cwd=tmp_path).stdout == f"{ROOT}\n"


def test_set_up_names_the_pythons_that_work(tmp_path):
    """The only Python on PATH is a later one than the pinned packages have wheels for."""
    for name in ("run.sh", "path.sh", "requirements.txt", "utils"):
        (shutil.copytree if name == "utils" else shutil.copy)(ROOT / name, tmp_path / name)
    (tmp_path / "bin").mkdir()
    for name in ("bash", "dirname"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "bin/python3").write_text("#!/bin/sh\necho 3.99\n")
    (tmp_path / "bin/python3").chmod(0o755)
    error = call(tmp_path / "run.sh", status=2, env={"PATH": str(tmp_path / "bin"), "FARVOICE_PYTHON": ""}).stderr
    assert "3.11" in error and not (tmp_path / ".venv").exists()


@pytest.fixture
def environment(tmp_path, request, monkeypatch):
    """The bin directory of a new virtual environment."""
    if not request.config.getoption("--install"):
        pytest.skip("installation is tested only with --install, since it downloads packages")
    for name in ("FARVOICE_PYTHON", "FARVOICE_RECIPE", "PYTHONPATH"):
        monkeypatch.delitem(ENV, name, raising=False)
    call(sys.executable, "-m", "venv", tmp_path / "env")
    return tmp_path / "env/bin"


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_run_and_init_work_when_installed(source, environment, corpus, tmp_path):
    pip, farvoice, package = environment / "pip", environment / "farvoice", f"git+file://{ROOT}"
    if source == "wheel":
        call(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [package] = tmp_path.glob("*.whl")
    call(pip, "install", "--no-compile", "--constraint", ROOT / "requirements.txt", package)

    call(farvoice, "run", *rooms_arguments(corpus, "work"), cwd=tmp_path)
    assert read_results(tmp_path / "work")["baseline", "test", "asis", "id_error"] < 25
    call(farvoice, "init", "mine", cwd=tmp_path)
    with (tmp_path / "mine/conf/rooms.conf").open("a") as file:
        file.write("--num-gauss=7\n")
    call("mine/run.sh", *rooms_arguments(corpus, "work", "--stop-stage", 4), cwd=tmp_path)
    assert (tmp_path / "work/exp/rooms/ubm/passes.tsv").read_text().splitlines()[-1].split()[1] == "7"
    call("mine/utils/validate_data_dir.sh", corpus / "test", cwd=tmp_path)
    assert "exists already" in call(farvoice, "init", "mine", cwd=tmp_path, status=2).stderr


def test_the_lowest_versions_that_pyproject_allows(environment, corpus, speech, tmp_path):
    """Between them, these commands use every library that farvoice depends on."""
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [dependency.replace(">=", "==") for dependency in dependencies]
    call(environment / "pip", "install", "--no-compile", *lowest, ROOT)
    farvoice = environment / "farvoice"
    call(farvoice, "run", *rooms_arguments(corpus, tmp_path / "work", "--nj", 2))
    assert read_results(tmp_path / "work")["baseline", "test", "asis", "id_error"] < 25
    write_networks(tmp_path / "networks")
    call(farvoice, "new", tmp_path / "model", env={"FARVOICE_MODELS": str(tmp_path / "networks")})
    (tmp_path / "phone.m4a").write_bytes(compressed(speech, "mp4", "aac", 16000))
    assert call(farvoice, "embed", tmp_path / "model", tmp_path / "phone.m4a").stdout.startswith("{")
    modules = "import importlib, pkgutil, farvoice\nfor m in pkgutil.walk_packages(farvoice.__path__, 'farvoice.'):\n"
    modules += "    m.name.endswith('__main__') or importlib.import_module(m.name)"
    call(environment / "python", "-c", f"import huggingface_hub, tqdm\n{modules}")
