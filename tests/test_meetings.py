"""Who spoke when: the parts against slow or independent references, and the whole on toy meetings."""

import html
import itertools
import json
import shutil
import warnings
from unittest.mock import Mock

import numpy as np
import pytest
import soxr
import tiny_networks
from helpers import farvoice, refusal, script, write_files

from farvoice import FarvoiceError, Listener, Recogniser, Timeline, Turn, diarize, listen, read_rttm, speech_of
from farvoice.audio.files import write_audio
from farvoice.corpora import toy
from farvoice.diarization import diarizer
from farvoice.diarization.clustering import Group, cluster, likeness
from farvoice.diarization.error import diarization_errors
from farvoice.diarization.formats import FORMATS
from farvoice.diarization.naming import Claim, find_talkers
from farvoice.diarization.pieces import Piece, cut_speech
from farvoice.diarization.resegmentation import Block, viterbi
from farvoice.diarization.tracking import VoiceTracker
from farvoice.embeddings.base import Embedding
from farvoice.kaldi.rttm import rttm_lines
from farvoice.live.answers import Identification
from farvoice.live.talkers import Namer
from farvoice.report.timeline import timeline_page
from farvoice.scoring.nuisance import unit_length
from farvoice.store.networks import SPEAKER_NETWORK

ORDER = ["talker03", "talker04", "talker02", "talker03", "talker02", "talker04"] * 2  # talker04 is not enrolled
# The networks hardly tell toy voices apart, until these are played at different speeds.
SPEEDS = {"talker03": 0.65, "talker04": 1.55}


def toy_meeting(order, words=6, speeds=None):
    """Samples and reference turns. Each turn starts as the last one ends, without a pause."""
    units, rng, parts, turns, now = toy.lexicon(0), np.random.default_rng(1), [], [], 0.0
    for number, speaker in enumerate(order):
        prompt = toy.Prompt("test", f"{speaker}-meeting{number}", speaker, rng.choice(sorted(units), words).tolist())
        speech = toy.speak(prompt, units, 0)[1000:-2400]
        parts.append(soxr.resample(speech, speeds[speaker], 1) if speeds else speech)
        turns.append(Turn(now, now := now + len(parts[-1]) / toy.RATE, speaker))
    return np.concatenate(parts), turns


def error_rate(reference, found, enrolled=()):
    errors = diarization_errors(reference, found, enrolled)
    return (errors.missed + errors.false_alarm + errors.misnamed) / errors.speech


@pytest.fixture(scope="module")
def meeting():
    return toy_meeting(ORDER)


@pytest.fixture(scope="module")
def robust(robust_run):
    return Recogniser(robust_run / "exp/models/robust")


def test_viterbi_finds_the_best_of_all_paths(rng):
    for _ in range(20):
        evidence, costs = rng.normal(size=(6, 3)), rng.uniform(0, 2, 6)
        paths = np.array(list(itertools.product(range(3), repeat=6)))
        totals = evidence[np.arange(6), paths].sum(1) - (np.diff(paths) != 0) @ costs[1:]
        assert viterbi(evidence, costs).tolist() == paths[totals.argmax()].tolist()


def test_a_piece_is_compared_with_the_other_pieces_of_each_voice(rng):
    pieces = [Piece(2 * at, 2 * at + rng.uniform(0.3, 1.5), None, None) for at in range(12)]
    block, labels = Block(pieces, unit_length(rng.normal(size=(12, 5)))), np.arange(12) % 3
    for at, voice in itertools.product(range(12), range(3)):
        others = (labels == voice) & (np.arange(12) != at)
        expected = block.vectors[at] @ unit_length(block.seconds[others] @ block.vectors[others])
        assert block.nearness(labels)[at, voice] == pytest.approx(expected, abs=1e-4)


def group(voice, noise, rng, count=300):
    return Group(unit_length(voice + noise * unit_length(rng.normal(size=(count, len(voice))))).sum(0), count, count)


@pytest.mark.parametrize("noise", [0.5, 2])
def test_the_likeness_of_two_groups_does_not_depend_on_the_noise(noise, rng):
    first, second = np.eye(100)[0], 0.4 * np.eye(100)[0] + np.sqrt(1 - 0.4**2) * np.eye(100)[1]
    alike = likeness([group(voice, noise, rng) for voice in (first, first, second)])
    assert alike[0, 1:] == pytest.approx([1, 0.4], abs=0.04)


def test_a_name_goes_to_the_strongest_claim_and_not_to_a_voice_a_little_like_it(rng):
    groups = [group(voice, 1, rng) for voice in np.eye(50)[[0, 1, 2, 3, 3, 4]]]
    claims = [Claim("ann", 0.1), Claim("ann", 1), Claim("ann", 0.8), None, None, Claim("bo", 0.1)]
    found = {frozenset(talker.members): talker.name for talker in find_talkers(groups, claims, None)}
    assert found == {frozenset(k): name for k, name in [([0], None), ([1, 2], "ann"), ([3, 4], None), ([5], "bo")]}
    assert [len(find_talkers(groups, claims, count)) for count in (1, 3, 6)] == [1, 3, 6]


@pytest.mark.parametrize(
    ("like_the_first", "run", "name", "talkers"),
    [(0.6, 1, None, 2), (0.6, 1, "ann", 2), (0.6, 1, "cy", 3), (0.6, 4, None, 3), (0.0, 1, None, 3)],
)
def test_scraps_of_a_voice_are_no_talker_unless_they_are_someone_else(like_the_first, run, name, talkers, rng):
    """Ann and Bo take long turns. A third sound comes between them, in runs of so many seconds."""
    truth, voices = np.array(([0] * 8 + [2] * run + [1] * 8) * 10), np.eye(3, 100)
    voices[2] = like_the_first * voices[0] + np.sqrt(1 - like_the_first**2) * voices[2]
    pieces = [Piece(at, at + 1, None, None) for at in range(len(truth))]
    block = Block(pieces, unit_length(voices[truth] + 0.8 * unit_length(rng.normal(size=(len(truth), 100)))))
    labels = cluster(block, lambda mask: ("ann", "bo", name)[np.bincount(truth[mask]).argmax()], 1, np.inf)
    assert labels.max() + 1 == talkers
    assert talkers == 3 or set(labels[truth == 2]) == set(labels[truth == 0])


class _ScoresThree:
    """Ann scores best of five, and passes once three percent of strangers may be taken for her."""

    def identify_heard(self, tests, excerpts, false_alarm):
        ranking = list(zip(["ann", "bo", "cy", "di", "ed"], [3.0, 0, 0, 0, 0], strict=True))
        return Identification("ann" if false_alarm / 5 >= 3 else None, ranking, 4.0, 5.0, None, None)

    def threshold(self, percent, seconds):
        return 1.0


@pytest.mark.parametrize(
    ("taken", "name"), [("", None), ("bo cy di", None), ("bo cy di ed", "ann"), ("ann bo cy di", None)]
)
def test_the_false_alarms_are_shared_among_the_names_that_no_other_talker_has(taken, name):
    namer, pieces = Namer(_ScoresThree(), Mock(), 5.0), [Piece(0, 5, None, None)]
    assert namer.reconsider(pieces, namer.identify(pieces), taken.split(), as_a_whole=True).speaker == name


def test_pieces_cover_the_speech_and_are_cut_at_dips(rng):
    is_speech, level = np.zeros(1000, bool), rng.random(1000)
    is_speech[100:400] = is_speech[410:700] = is_speech[900:903] = True
    level[333] = -5
    (spans,) = cut_speech(is_speech, level)
    starts, ends = np.array(spans).T
    assert starts[0] <= 100 and ends[-1] >= 700 and (starts[1:] == ends[:-1]).all()
    assert 333 in starts and (ends - starts).min() >= 50 and (ends - starts).max() <= 150


def test_the_error_rate_is_that_of_pyannote(rng):
    from pyannote.core import Annotation, Segment
    from pyannote.metrics.diarization import DiarizationErrorRate
    from pyannote.metrics.identification import IdentificationErrorRate

    def random_turns(names):
        edges = {name: np.sort(rng.uniform(0, 60, (2 * rng.integers(1, 6)))).reshape(-1, 2) for name in names}
        return [Turn(start, end, name) for name, spans in edges.items() for start, end in spans.tolist()]

    def annotation(turns):
        made = Annotation()
        for track, turn in enumerate(turns):
            made[Segment(turn.start, turn.end), track] = turn.speaker
        return made

    for count in (0, 1, 2, 3, 4, 5) * 3:
        reference, found = random_turns("abc"), random_turns("abcde"[:count])
        ours = diarization_errors(reference, found, "abcde")
        with warnings.catch_warnings(action="ignore"):
            theirs = DiarizationErrorRate()(annotation(reference), annotation(found), detailed=True)
            named = IdentificationErrorRate()(annotation(reference), annotation(found), detailed=True)
        expected = [theirs[part] for part in ("total", "missed detection", "false alarm", "confusion")]
        assert [ours.speech, ours.missed, ours.false_alarm, ours.confused] == pytest.approx(expected, abs=1e-4)
        assert ours.misnamed == pytest.approx(named["confusion"], abs=1e-4)


def test_rttm_is_read_as_people_save_it_and_bad_lines_are_named(tmp_path):
    lines = [";; a comment", "SPKR-INFO m 1 <NA> <NA> <NA> unknown b <NA>", "SPEAKER\tm 1 4.5 1 <NA> <NA> b <NA> <NA>"]
    (file := tmp_path / "a.rttm").write_text("\r\n".join([*lines, "SPEAKER m 1 0 2.25 <NA> <NA> a"]), "utf-8-sig")
    assert read_rttm(file) == {"m": [Turn(0, 2.25, "a"), Turn(4.5, 5.5, "b")]}
    for bad in ("0 -1 <NA> <NA> a", "0 nan <NA> <NA> a", "0 1", "0 1 <NA> <NA> Ann Lee <NA>"):
        file.write_text(f"\nSPEAKER m 1 {bad}")
        with pytest.raises(FarvoiceError, match=r"a\.rttm:2: "):
            read_rttm(file)


def test_names_stay_text_in_every_format():
    names = ["Ann Lee", "Ann_Lee", '<b>"x" & {\\an8} --> y</b>']
    timeline = Timeline([Turn(3599.5 + at, 3600.5 + at, name) for at, name in enumerate(names)], 3700)
    rows = [line.split() for line in FORMATS["rttm"]("my meeting", timeline).splitlines()]
    assert {len(row) for row in rows} == {10} and len({row[7] for row in rows}) == 3
    assert [turn["speaker"] for turn in json.loads(FORMATS["json"]("m", timeline))["turns"]] == names
    srt, vtt, page = FORMATS["srt"]("m", timeline), FORMATS["vtt"]("m", timeline), timeline_page("<b>", timeline)
    assert srt.startswith("1\n00:59:59,500 --> 01:00:00,500\nAnn Lee\n\n2\n") and not set("<{\\") & set(srt)
    assert srt.count("-->") == vtt.count("-->") == 3 and "<b>" not in vtt + page
    assert html.unescape(vtt.splitlines()[-2].partition(">")[2]) == names[2] and names[2] in html.unescape(page)


def test_talkers_are_named_and_changes_without_a_pause_are_found(robust, meeting):
    samples, reference = meeting
    timeline = diarize(robust, (samples, toy.RATE))
    assert [turn.speaker for turn in timeline.turns] == [name.replace("talker04", "unknown-1") for name in ORDER]
    assert error_rate(reference, timeline.turns, robust.speakers()) < 0.05
    assert sum(timeline.talking_time.values()) == pytest.approx(sum(turn.end - turn.start for turn in timeline.turns))


def test_talkers_keep_their_labels_from_block_to_block(robust, monkeypatch):
    monkeypatch.setattr(diarizer, "_BLOCK_PIECES", 35)
    monkeypatch.setattr("farvoice.live.takes.BLOCK_SECONDS", 20)
    (samples, reference), done = toy_meeting(ORDER * 2), []
    timeline = diarize(robust, (samples, toy.RATE), progress=lambda seconds, total: done.append(seconds / total))
    assert timeline.talking_time.keys() == {"talker03", "talker02", "unknown-1"}
    assert error_rate(reference, timeline.turns, robust.speakers()) < 0.07
    assert len(done) > 3 and done[-1] == pytest.approx(1)


@pytest.fixture(scope="module", params=["tiny", pytest.param("real", marks=tiny_networks.needs_real_networks)])
def empty_model(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("empty")
    networks = tiny_networks.write_networks(root / "networks")
    if request.param == "real":  # but not the real detector, which rightly doubts that toy voices are speech
        shutil.copyfile(tiny_networks.REAL / SPEAKER_NETWORK.name, networks / SPEAKER_NETWORK.name)
    farvoice("new", root / "model", env={"FARVOICE_MODELS": str(networks)})
    return root / "model"


def test_a_network_tells_talkers_apart_with_nobody_enrolled(empty_model):
    recogniser, (samples, reference) = Recogniser(empty_model), toy_meeting([*SPEEDS] * 3, speeds=SPEEDS)
    timeline = diarize(recogniser, (samples, toy.RATE), speakers=2)
    assert [turn.speaker for turn in timeline.turns] == ["unknown-1", "unknown-2"] * 3
    assert error_rate(reference, timeline.turns) < 0.1
    assert [len(diarize(recogniser, (samples, toy.RATE), count).talking_time) for count in (1, 3)] == [1, 3]


def test_listening_notices_a_change_without_a_pause_at_any_chunk_size(empty_model, tmp_path):
    recogniser = Recogniser(shutil.copytree(empty_model, tmp_path / "model"))
    for speaker in SPEEDS:
        recogniser.enroll(speaker, (toy_meeting([speaker] * 2, speeds=SPEEDS)[0], toy.RATE))
    samples, reference = toy_meeting(list(SPEEDS)[::-1], speeds=SPEEDS)
    events, second = list(listen(recogniser, [samples], toy.RATE, None)), reference[1]
    noticed = next(event for event in events if event.speaker == second.speaker)
    assert second.start < noticed.decided < second.start + 1.5 and abs(noticed.start - second.start) < 1
    assert error_rate(reference, [Turn(e.start, e.end, e.speaker) for e in events if e.final], SPEEDS) < 0.15
    assert list(listen(recogniser, np.array_split(samples, 211), toy.RATE, None)) == events


def test_the_tracker_knows_a_voice_again_and_does_not_take_a_stranger_for_the_last_talker(rng):
    def second(voice):
        vector = 0.5 * np.eye(192)[9] + np.eye(192)[voice] + 1.5 * unit_length(rng.normal(size=192))
        return Piece(0, 1, None, None, Embedding(vector, 100, 1))

    tracker = VoiceTracker(1.0)
    for voice in (0, 1):
        assert tracker.voice_of([second(voice)]) is None
        tracker.learn(second(voice), None)
        for _ in range(6):
            tracker.learn(piece := second(voice), tracker.voice_of([piece]))
    assert len({tracker.voice_of([second(voice), second(voice)]) for voice in (0, 0, 1, 1)} - {None}) == 2
    assert not any(tracker.voice_of([second(2)]) for _ in range(20))
    before = [second(1), second(1)]
    assert [tracker.has_changed(before, second(voice)) for voice in (1, 0, 2)] == [False, True, True]


def test_listening_survives_enrolment_and_the_removal_of_everyone(empty_model, tmp_path):
    recogniser = Recogniser(shutil.copytree(empty_model, tmp_path / "model"))
    listener, speech = Listener(recogniser, toy.RATE, None), toy_meeting(["talker03"], 9)[0]

    def heard():
        events = listener.feed(np.pad(speech, 16000))
        assert events[-1].final
        return {(event.speaker, event.best, *event.remarks) for event in events}

    assert heard() == {(None, None, "nobody is enrolled")}
    recogniser.enroll("ann", (speech, toy.RATE))
    assert heard() == {("ann", "ann")}
    recogniser.remove("ann")
    assert heard() == {(None, None, "nobody is enrolled")}


@tiny_networks.needs_real_networks
def test_the_real_detector_finds_next_to_nothing_in_noise_or_chords(tmp_path, rng):
    time = np.arange(8000) / 16000
    notes = np.sin(2 * np.pi * np.multiply.outer(rng.uniform(200, 600, 30), np.outer([1, 1.26, 1.5], time))).sum(1)
    sound = np.r_[(notes * np.exp(-4 * time) / 9).ravel(), rng.normal(0, 0.05, 160000)]
    assert sum(diarize(Recogniser.new(tmp_path / "model"), (sound, 16000)).talking_time.values()) < 2


def test_silence_noise_and_short_files_give_an_empty_or_short_timeline(robust, meeting, rng):
    for samples in (np.zeros(48000), rng.normal(0, 0.05, 80000), meeting[0][:50]):
        timeline = diarize(robust, (samples, toy.RATE))
        assert not timeline.turns and "no speech" in timeline.remarks[0] and "0 talkers" in timeline_page("m", timeline)
    short = diarize(robust, (meeting[0][:16000], toy.RATE), speakers=3)
    assert len(short.turns) == 1 and "only 1 of the 3" in short.remarks[0]
    with pytest.raises(FarvoiceError, match="from 1 to"):
        diarize(robust, (meeting[0], toy.RATE), speakers=0)


def test_only_the_time_in_which_someone_speaks_alone_is_taken_to_enrol_them():
    clock, turns = np.arange(20 * 8000) / 8000 / 20, [Turn(1, 9, "a"), Turn(4, 12, "b"), Turn(15, 18, "a")]
    times = 20 * speech_of((clock, 8000), turns, "a")[0][:, 0]
    assert (((times > 1) & (times < 4)) | ((times > 15) & (times < 18))).all() and len(times) > 5 * 8000
    with pytest.raises(FarvoiceError, match="there are a, b"):
        speech_of((clock, 8000), turns, "c")
    with pytest.raises(FarvoiceError, match="go on until 18"):
        speech_of((clock[:80000], 8000), turns, "a")


def test_a_stranger_is_named_afterwards_from_the_rttm(robust_run, meeting, tmp_path):
    model = shutil.copytree(robust_run / "exp/models/robust", tmp_path / "model")
    write_audio(audio := tmp_path / "my meeting.wav", meeting[0], toy.RATE)
    before = {file: file.read_bytes() for file in model.rglob("*.npz")}
    done = farvoice("diarize", model, audio, "--page", tmp_path / "page.html")
    assert {file: file.read_bytes() for file in model.rglob("*.npz")} == before
    assert " s  unknown-1" in done.stderr and "unknown-1" in (tmp_path / "page.html").read_text()
    (rttm := tmp_path / "found.rttm").write_text(done.stdout)
    farvoice("enroll", model, "Dee Dee", audio, "--rttm", rttm, "--label", "unknown-1")
    again = json.loads(farvoice("diarize", model, "-", "--json", "--closed-set", input=audio.read_bytes()).stdout)
    assert again["talking_time"].keys() == {"talker03", "talker02", "Dee Dee"}


def test_the_recipe_reports_the_error_rate(corpus, meeting, tmp_path):
    samples, reference = meeting
    write_audio(audio := tmp_path / "a.wav", samples, toy.RATE)
    rttm = "\n".join(rttm_lines("first", reference))
    data = write_files(tmp_path / "meetings", wav_scp=f"first {audio}\n../second cat {audio} |\n", rttm=rttm)
    arguments = ["--config", "conf/robust.conf", "--enroll", corpus / "enroll", "--work", tmp_path / "work", "--nj", 2]
    shown = script("run.sh", *arguments, "--meetings", data).stdout
    found = read_rttm(tmp_path / "work/exp/diarization/robust/rttm")
    assert found["first"] == found["../second"]
    assert len(list((tmp_path / "work/exp/diarization/robust/pages").iterdir())) == 2
    rate = f"{100 * error_rate(reference, found['first'], ORDER):.2f}"
    assert float(rate) < 10 and rate in shown and rate in (tmp_path / "work/exp/report/index.html").read_text()
    assert "no reference turns" in (tmp_path / "work/exp/report/notes.tsv").read_text()
    (data / "rttm").write_text("\n".join(rttm_lines("third", reference)))
    assert "is about third" in refusal("steps/diarize.sh", tmp_path / "work/exp/models/robust", data, tmp_path / "out")
