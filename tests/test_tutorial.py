"""The tutorial's commands, as written, with synthesised voices in place of the microphone."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, call
from tiny_networks import REAL, needs_real_networks

from farvoice.acoustics.signals import resample
from farvoice.audio.files import write_audio
from farvoice.audio.samples import load

# Its last argument is the file to record; without one, it writes to standard output.
ARECORD = """#!/usr/bin/env bash
if [[ ${!#} == *.wav ]]; then cp "recordings/${!#}" .; else tail -c +45 recordings/clip.wav; fi
"""
ANA, BEN, VISITOR = "en-us+f3", "en-gb+m3", "en-gb-scotland+grandma"
STORY = """
The ferry left before dawn, and by noon the islands had sunk behind a bank of yellow fog. Nobody on board knew the
way, so the cook climbed the mast with a pair of binoculars. He shouted that he could see a church, several goats and a
very small railway station. We agreed to go ashore there, and to ask whether anyone had heard of our uncle."""
AGENDA = """
I think that we should paint the workshop first, and only then order the new shelves. The budget allows for both,
provided that nobody asks for another coffee machine this year."""


def say(voice, sentences):
    speech = subprocess.run(["espeak-ng", "--stdout", "-v", voice, sentences], capture_output=True, check=True).stdout
    samples, rate = load(speech)
    return resample(samples[:, 0], rate, 16000)


@needs_real_networks
@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="espeak-ng is not on PATH")
def test_the_tutorial(tmp_path):
    recordings = {
        "ana": say(ANA, STORY),
        "ben": say(BEN, STORY),
        "clip": say(ANA, "Good morning, it is me again, and I have left my keys on the kitchen table."),
        "meeting": np.concatenate([say(voice, AGENDA) for voice in (ANA, VISITOR, BEN)]),
    }
    (tmp_path / "recordings").mkdir()
    for name, samples in recordings.items():
        write_audio(tmp_path / f"recordings/{name}.wav", samples, 16000)
    (tmp_path / "arecord").write_text(ARECORD)
    (tmp_path / "arecord").chmod(0o755)

    commands = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL))
    environment = {
        "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "FARVOICE_MODELS": str(REAL),
    }
    printed = call("bash", "-e", "-o", "pipefail", "-c", commands, cwd=tmp_path, env=environment).stdout
    for expected in ("ana\nben\n", "clip.wav: ana\n", "stay shut", "enrolled chen", "removed ben"):
        assert expected in printed
    assert [json.loads(line) for line in printed.splitlines() if line.startswith("{")][-1]["speaker"] == "ana"
    assert {line.split()[7] for line in (tmp_path / "meeting.rttm").read_text().splitlines()} == {
        "ana",
        "ben",
        "unknown-1",
    }
    assert "chen" in printed.partition("enrolled chen")[2] and "unknown-1" in (tmp_path / "meeting.html").read_text()
