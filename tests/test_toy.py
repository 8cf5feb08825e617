"""`./run.sh` with no arguments, and the page that it leaves."""

import os
import re
import shutil

import pytest
from helpers import call, made_at, read_results, remade, script

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    directory = tmp_path_factory.mktemp("toy")
    assert "Toy corpus" in script("run.sh", cwd=directory).stdout
    return directory


def test_every_experiment_runs_and_the_methods_differ(work):
    error = {key[0]: value for key, value in read_results(work).items() if key[2:] == ("mean", "id_error")}
    assert error.keys() >= {"baseline", "multi-room", "room-ubm", "hybrid", "combined-pdcmn-alpha", "array", "robust"}
    assert error["gmm-pdcmn"] < error["gmm-picmn"] < min(error["gmm-none"], error["gmm-cmn"])
    assert error["robust"] < error["hybrid"]
    assert {path.name for path in (work / "exp/models").iterdir()} >= error.keys()
    for line in (work / "exp/report/results.tsv").read_text().splitlines()[1:]:
        value, low, high = map(float, line.split("\t")[4:7])
        if line.split("\t")[3] == "id_error" and 10 < value < 50:  # the talkers differ, so resamples of them must too
            assert low < value < high


def test_a_finished_run_redoes_nothing(work):
    before = made_at(work)
    script("run.sh", cwd=work)
    assert not remade(work, before)


def test_the_page_is_one_file_that_opens_with_the_answer(work):
    report = work / "exp/report"
    page = (report / "index.html").read_text()
    assert page.index("Toy corpus") < page.index("% identification error") < page.index("<img") < page.index("<table")
    assert all(target.startswith(("data:", "#")) for target in re.findall(r'(?:src|href)="([^"]*)', page))
    assert page.count("<img") == len(list(report.glob("figures/*.pdf"))) == len(list(report.glob("figures/*.png"))) > 5
    assert page.count("<table") == len(list(report.glob("tables/*.csv"))) == len(list(report.glob("tables/*.tex")))


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on PATH")
@pytest.mark.parametrize("width", [500, 1400])
def test_the_page_fits_a_browser_window(width, work, tmp_path):
    """A copy of the page is allowed one script, which measures it."""
    probe = """<script>onload = () => { document.title = [document.documentElement.scrollWidth <= innerWidth,
        [...document.images].every(image => image.naturalWidth > 0)] }</script>"""
    page = re.sub("<meta http-equiv[^>]*>", "", (work / "exp/report/index.html").read_text())
    (tmp_path / "page.html").write_text(page + probe)
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}/profile"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    shown = call(
        CHROMIUM, *flags, f"--window-size={width},900", "--dump-dom", (tmp_path / "page.html").as_uri(), timeout=120
    )
    assert "<title>true,true</title>" in shown.stdout
