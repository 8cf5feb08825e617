"""Installed from a wheel and from a git URL, the recipe works outside the checkout."""

import sys

import pytest
from helpers import ENV, ROOT, call, read_results, rooms_arguments


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_run_and_init_work_when_installed(source, corpus, tmp_path, request, monkeypatch):
    if not request.config.getoption("--install"):
        pytest.skip("installation is tested only with --install, since it downloads packages")
    for name in ("FARVOICE_PYTHON", "FARVOICE_RECIPE", "PYTHONPATH"):
        monkeypatch.delitem(ENV, name, raising=False)
    call(sys.executable, "-m", "venv", tmp_path / "env")
    pip, farvoice, package = tmp_path / "env/bin/pip", tmp_path / "env/bin/farvoice", f"git+file://{ROOT}"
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
