"""Cached machine code is loaded only where it fits, and kernels run even where nothing can be cached."""

import os
import platform
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

PROBE = """
import sys
import numpy as np
from farvoice.native import simd
from farvoice.native.compiled import kernel, processor

HAS_AVX = int("+avx" in processor()[1])

@kernel
def probe(x):
    return HAS_AVX, simd.round_up(1, 16), x[0, 1]

x = np.arange(4.0).reshape(2, 2)
print(*probe(x.T if "transposed" in sys.argv else x))
"""


@pytest.fixture
def installation(tmp_path):
    """A copy of farvoice.native, and a program whose kernel reports what it was compiled for."""
    native = tmp_path / "farvoice/native"
    shutil.copytree(ROOT / "src/farvoice/native", native, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "farvoice/__init__.py").touch()
    (tmp_path / "probe.py").write_text(PROBE)
    return tmp_path


def probe(installation, *arguments, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | settings
    command = [sys.executable, installation / "probe.py", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def race(installation, first, second):
    """Leave the cache as two processes that start together can: the indexes are the first's, the code the second's."""
    cache, aside = installation / "__pycache__", installation / "aside"
    answers = [first()]
    cache.rename(aside)
    answers.append(second())
    for file in aside.iterdir():
        if file.suffix == ".nbi" or not (cache / file.name).exists():
            shutil.copy(file, cache)
    return answers


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 features")
def test_two_unlike_nodes_can_write_one_cache_at_once(installation):
    def old_node():
        return probe(installation, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+sse2")[0]

    def new_node():
        return probe(installation, NUMBA_CPU_NAME="x86-64", NUMBA_CPU_FEATURES="+sse2,+avx")[0]

    assert race(installation, old_node, new_node) == ["0", "1"]
    assert old_node() == "0"


def test_two_argument_types_can_be_compiled_at_once(installation):
    first, second = race(installation, lambda: probe(installation), lambda: probe(installation, "transposed"))
    assert (first[2], second[2]) == ("1.0", "2.0")
    assert probe(installation) == first


def test_code_is_reused_until_the_vector_source_changes(installation):
    assert probe(installation)[1] == "16"
    log = " ".join(probe(installation, NUMBA_DEBUG_CACHE="1"))
    assert "data loaded" in log
    assert "data saved" not in log
    source = installation / "farvoice/native/simd.py"
    source.write_text(source.read_text().replace("// width * width", "// width * width * 2"))
    assert probe(installation)[1] == "32"


def test_kernels_run_where_nothing_can_be_written(installation):
    """Files stand where the directories would go, because permissions do not stop root."""
    for name in ("__pycache__", "farvoice/native/__pycache__", "home"):
        (installation / name).touch()
    home = str(installation / "home")
    assert probe(installation, HOME=home, XDG_CACHE_HOME=home)[1:] == ["16", "1.0"]


def test_importing_a_step_or_the_api_does_not_load_numba():
    program = """
import sys
from farvoice import Recogniser
from farvoice.recipe.steps import Step, step_names
for name in step_names():
    Step(name)
    assert "numba" not in sys.modules, name
"""
    subprocess.run([sys.executable, "-c", program], check=True)
