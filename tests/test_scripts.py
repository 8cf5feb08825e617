"""What is in run.sh, steps/, utils/ and local/ is what runs."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from helpers import (
    ENV,
    NO_NETWORKS,
    ROOT,
    call,
    farvoice,
    made_at,
    read_results,
    refusal,
    remade,
    rooms_arguments,
    script,
)

from farvoice.recipe.scripts import find_script, is_unedited
from farvoice.recipe.steps import step_names

LAUNCH = '. "$(dirname -- "$0")/../utils/launch.sh"\n'


@pytest.fixture
def recipe(tmp_path):
    farvoice("init", tmp_path / "recipe")
    return tmp_path / "recipe"


def experiment(recipe, corpus, text):
    """Writes local/mine.sh, and gives the command that runs it."""
    (recipe / "local/mine.sh").write_text(text)
    return [recipe / "run.sh", "--experiment", "mine", "--enroll", corpus / "enroll", "--work", recipe, "--nj", 1]


def test_the_scripts_as_they_come_need_no_process_of_their_own():
    """After a change to utils/launch.sh, update its digest in recipe/scripts.py."""
    assert [name for name in step_names() if not is_unedited(find_script(name))] == []


def test_an_edited_script_runs_with_the_runs_options_mode_and_report(recipe, corpus, tmp_path):
    work, calls = tmp_path / "work", tmp_path / "calls"
    command = [recipe / "run.sh", *rooms_arguments(corpus, work, "--test-rooms", "", "--group", 2)]
    (recipe / "steps/score.sh").write_text(f'#!/usr/bin/env bash\n{LAUNCH}echo "$1" >>"{calls}"\n')
    (recipe / "steps/train_ubm.sh").write_text(f'#!/usr/bin/env bash\nset -- --num-gauss 3 "$@"\ncd /\n{LAUNCH}')
    call(*command)
    assert (work / "exp/rooms/ubm/passes.tsv").read_text().splitlines()[-1].split()[1] == "3"
    assert len((work / "exp/scores/baseline/test/asis/decisions").read_text().splitlines()) == 24 // 2
    results, before = read_results(work), made_at(work)
    assert {key[0] for key in results} == {"baseline", "multi-room", "room-ubm"}
    assert len(calls.read_text().splitlines()) == 3

    call(*command, "--stage", 7)
    assert remade(work, before) == {"exp/report"} and read_results(work) == results
    assert len(calls.read_text().splitlines()) == 3
    assert "redo stage 6" in refusal(*command, "--stage", 7, "--false-alarm", 20)
    before = made_at(work)
    call(*command, "--stage", 6, "--stop-stage", 6)
    assert {name.split("/")[1] for name in remade(work, before)} == {"scores"}


def test_an_added_script_sees_the_options_and_is_skipped_before_the_stage(recipe, corpus):
    (recipe / "local/note.sh").write_text('. "$FARVOICE_RUN/options.sh"\necho "$1 $seed $mode" >>"$work/notes"\n')
    command = experiment(recipe, corpus, 'if stage 1 note "$cmd"; then step note "a b"; fi\n')
    for more in ([], ["--stage", 1], ["--stage", 2]):
        call(*command, "--seed", 7, *more)
    assert (recipe / "notes").read_text() == "a b 7 resume\na b 7 redo\n"


def test_an_edited_launcher_runs(recipe, corpus):
    (recipe / "utils/launch.sh").write_text('echo "launching $(basename "$0")"\n')
    command = experiment(recipe, corpus, 'if stage 0 data "$cmd"; then step prepare_data out in; fi\n')
    assert call(*command).stdout == "launching prepare_data.sh\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'if stage 2 x "$cmd"; then test -d nowhere; fi',
            "stage 2: .*mine.sh .*status 1, at: test -d nowhere",
        ),
        ('if stage 2 x "$cmd"; then kill -9 $$; fi', "mine.sh was killed by signal 9"),
        ('if stage 2 x "$cmd"; then step nothing; fi', "no nothing.sh in steps/"),
        ('if stage 2 x "$cmd"; then step quits; fi', "stage 2: .*quits.sh ended with status 3"),
        ("score_tests() { :; }", "mine.sh has no `if stage ...` block.*CHANGELOG"),
    ],
)
def test_a_script_that_stops_is_named(text, message, recipe, corpus):
    (recipe / "local/quits.sh").write_text("exit 3\n")
    assert re.search(message, refusal(*experiment(recipe, corpus, text)))


def test_the_changelogs_upgrade_of_an_experiment_works(recipe, corpus):
    upgrade = re.search(r"```bash\n(.*?if stage 0.*?)```", (ROOT / "CHANGELOG.md").read_text(), re.DOTALL)[1]
    written_for_the_first_release = """
train_background() { step train_ubm --num-gauss 4 "$exp/ubm" "$feats/$train"; }
enroll_speakers() {
  step make_ubm_system mine "$exp/ubm/final.dubm" "$feats/enroll" "$exp/mine/system"
  enroll_system "$exp/mine" "$feats/enroll"
}
score_tests() { for_each_test score_system "$exp/mine"; }
"""
    call(*experiment(recipe, corpus, written_for_the_first_release + upgrade), "--test", corpus / "test")
    assert read_results(recipe)["mine", "test", "asis", "id_error"] < 50


@pytest.mark.parametrize("streams", ["3>&1 4>&2 5</dev/null 8>&1 9>&2", "<&- >&- 2>&-", "many"])
def test_any_descriptors_may_be_open_or_closed(streams, recipe, corpus):
    redirecting = "exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-; echo words; echo more >&2"
    command = experiment(recipe, corpus, f'if stage 0 data "$cmd"; then {redirecting}; copy_data; fi')
    inherited = [os.open(os.devnull, os.O_RDONLY) for _ in range(300 if streams == "many" else 0)]
    try:
        call("bash", "-c", f'exec "$@" {"" if inherited else streams}', "-", *command, pass_fds=inherited)
    finally:
        for descriptor in inherited:
            os.close(descriptor)
    assert (recipe / "data/mine/enroll/utt2spk").exists() and not (recipe / "exp/.lock").read_bytes()


def test_an_interrupted_run_ends_the_script_that_it_started(recipe, corpus):
    (recipe / "local/waits.sh").write_text("echo started\nsleep 600\n")
    command = experiment(recipe, corpus, 'if stage 0 x "$cmd"; then step waits; fi')
    with subprocess.Popen(list(map(str, command)), env=ENV, stdout=subprocess.PIPE, stderr=sys.stderr) as run:
        assert run.stdout.readline() == b"started\n"
        run.terminate()
        run.communicate(timeout=60)  # returns once no process holds the pipe


def test_help_shows_the_common_options_and_the_rest_on_request():
    common, every = (
        set(re.findall(r"^  (--[\w-]+)", script("run.sh", word).stdout, re.M)) for word in ("--help", "--help-all")
    )
    assert {"--enroll", "--stage"} <= common < every and len(common) <= 20 and "--num-gauss" in every


def test_the_manuals_extractor_works_as_it_is_described(recipe, corpus):
    section = (ROOT / "docs/extending.md").read_text().split("## An extractor")[1].split("\n## ")[0]
    shutil.copytree(ROOT / "src/farvoice", recipe / "src/farvoice")
    for name, code in re.findall(r"`(src/\S+\.py)`.*\n\n```python\n([^`]*)```", section):
        (recipe / name).write_text(code)
    shutil.copy(recipe / "steps/train_extractor.sh", recipe / "steps/make_moments.sh")
    for name, old, new in re.findall(r"^\| `(.*?)` \| `(.*?)` \| `(.*?)` ", section, re.MULTILINE):
        needed = "from farvoice.embeddings.moments import Moments\n" if "Moments" in new else ""
        (recipe / name).write_text(needed + (recipe / name).read_text().replace(old, new.replace("\\|", "|")))
    clone, work = NO_NETWORKS | {"PYTHONPATH": str(recipe / "src")}, recipe / "work"
    data = [word for name in ("background", "enroll", "test") for word in (f"--{name}", corpus / name)]
    call(recipe / "run.sh", "--config", "conf/robust.conf", *data, "--work", work, "--nj", 1, env=clone)
    assert read_results(work)["robust", "test", "asis", "id_error"] < 40  # chance is 75
    speaker = min((corpus / "audio/test").iterdir())
    answer = farvoice(
        "identify", work / "exp/models/robust", "--closed-set", "--together", *speaker.iterdir(), env=clone
    )
    assert answer.stdout.splitlines()[0].endswith(f": {speaker.name}")
    assert b'"moments"' in (work / "exp/models/robust/model.npz").read_bytes()
