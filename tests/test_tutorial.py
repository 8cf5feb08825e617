"""The tutorial's commands, as written, with a file in place of the microphone."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
from helpers import NO_NETWORKS, ROOT, call, script

from farvoice.audio.files import read_audio, write_audio


def test_the_tutorial(tmp_path):
    script("local/make_toy.sh", "--nj", 1, tmp_path / "toy")

    def record(pattern, name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        files = sorted((tmp_path / "toy/wav").glob(pattern))
        write_audio(tmp_path / name, np.concatenate([read_audio(file)[0] for file in files]), 16000)

    for number, name in enumerate(["ana", "ben", "chen", "dev", "eva"], 2):
        record(f"talker0{number}-enroll*", f"people/{name}/monday.wav")
        record(f"talker0{number}-test0[1-4]*", f"later/{name}/friday.wav")
    for number in range(1, 13):
        record(f"other{number:02d}-*", f"others/{number}/a.wav")
        record(f"other{number:02d}-background0[12]*", f"visitors/{number}.wav")
    record("talker07-enroll*", "femi/a.wav")
    record("talker07-test*", "microphone.wav")
    (tmp_path / "arecord").write_text(f"#!/bin/sh\nexec {shutil.which('cat')} microphone.wav\n")
    (tmp_path / "arecord").chmod(0o755)

    commands = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    path = f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    environment = NO_NETWORKS | {"PATH": path}
    printed = call("bash", "-e", "-o", "pipefail", "-c", commands, cwd=tmp_path, env=environment).stdout
    for expected in (
        "ana\nben\nchen\ndev\neva\n",
        "  ana\n",
        "stay shut",
        "enrolled femi",
        "removed eva",
        "calibrated",
    ):
        assert expected in printed
    assert json.loads(printed.splitlines()[-1])["best"] == "femi"
