"""Tables, folders and trial lists as people and other toolkits write them, and data directories as Kaldi wants them."""

import random
import unicodedata

import numpy as np
import pytest
from helpers import call, compressed, needs_kaldi, script, write_files
from helpers import kaldi as run_kaldi

from farvoice.audio.files import write_audio
from farvoice.corpora.recordings import read_recordings
from farvoice.corpora.trial_list import trials_by_test
from farvoice.errors import FarvoiceError
from farvoice.jobs.notes import read_notes
from farvoice.kaldi.ark import ArkReader, writing_ark
from farvoice.kaldi.datadir import Utterance, read_data_dir
from farvoice.kaldi.ids import id_prefixes, match_ids
from farvoice.kaldi.trials import read_scores
from farvoice.kaldi.utterances import read_utterances
from farvoice.report.labels import label_scores
from farvoice.steps import combine_data, fix_data_dir
from farvoice.workdir.feature_dirs import FeatureDir, inputs_of

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "José") for form in ("NFC", "NFD"))


@pytest.fixture
def call_samples(speech, tmp_path):
    """Four seconds of calls/call.wav, with one talker first on the left and another then on the right."""
    samples = np.column_stack([np.r_[speech[:32000], np.zeros(32000)], np.r_[np.zeros(32000), speech[-32000:]]]) / 2
    samples = np.round(samples * 32768) / 32768
    (tmp_path / "calls").mkdir()
    write_audio(tmp_path / "calls/call.wav", samples, 16000)
    return samples


def table(tmp_path, text):
    (tmp_path / "table").write_text(text, "utf-8")
    return read_recordings(tmp_path / "table", [])


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


@pytest.mark.parametrize(
    ("columns", "ana", "ben", "expected"),
    [
        ("channel", "0", "1", [np.s_[:, :1], np.s_[:, 1:]]),
        ("Side", "B", "left", [np.s_[:, 1:], np.s_[:, :1]]),
        ("start,end", "0,2", "2,4", [np.s_[:32000], np.s_[32000:]]),
        ("Start time (s),End time (s)", ",0:01.5", "0:00:03,", [np.s_[:24000], np.s_[48000:]]),
        ("start,duration,channel", "1,0.5,0", "2,1,1", [np.s_[16000:24000, :1], np.s_[32000:48000, 1:]]),
    ],
)
def test_a_tables_channel_and_times_are_used(columns, ana, ben, expected, call_samples, tmp_path):
    listed = table(tmp_path, f"speaker,path,{columns}\nana,calls/call.wav,{ana}\nben,calls/call.wav,{ben}\n")
    found = {utterance.speaker: samples for utterance, samples, _ in read_utterances(listed)}
    for speaker, part in zip(("ana", "ben"), expected, strict=True):
        np.testing.assert_allclose(found[speaker], call_samples[part], atol=4e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("speaker,path,channel\nana,calls/call.wav,2", "has no channel 2; its channels are 0 to 1"),
        ("speaker,path,channel\nana,calls/call.wav,0.5", "table:2: channel: '0.5'"),
        ("speaker,path,start,end\nana,calls/call.wav,3,1", "table:2: .*reversed"),
        ("speaker,path,start_ms\nana,calls/call.wav,3", "did you mean 'start'"),
        ("speaker,path\nAna,calls/call.wav\nana,calls/call.wav", "'Ana' and 'ana' differ only in case"),
        ('speaker,path,text\nana,calls/call.wav,"Wait\nben,calls/call.wav,fine\n', "table:2: a quotation mark"),
        ('speaker,path,text\nana,calls/call.wav,"Wait\nben,calls/call.wav,for me"\n', "table:2: a quotation mark"),
    ],
)
def test_bad_tables_of_recordings(text, message, call_samples, tmp_path):
    with pytest.raises(FarvoiceError, match=message):
        list(read_utterances(table(tmp_path, text)))


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('ana\ta.wav\t"Wait, she said\nben\ta.wav\tfine\n', ['"Wait, she said', "fine"]),
        ('ana\ta.wav\t"Wait\nben\ta.wav\tfor me"', ['"Wait', 'for me"']),
        ('ana\ta.wav\t"two\nlines"\nben\ta.wav\t"a ""b"""', ["two lines", 'a "b"']),
        ('ana,a.wav,"two\nlines, here"\nben,a.wav,5" of rain', ["two lines, here", '5" of rain']),
    ],
)
def test_a_quotation_mark_never_swallows_a_row(rows, texts, tmp_path):
    listed = table(touch(tmp_path, "a.wav"), rows[3].join(["speaker", "path", "text\n"]) + rows)
    assert [(u.speaker, u.tables["text"]) for u in listed] == list(zip(["ana", "ben"], texts, strict=True))


@pytest.mark.parametrize(
    "text",
    [
        f"speaker,path\nana,{DECOMPOSED}\\a.wav",
        f"filename,speaker\n{COMPOSED}/a.wav,ana",
        f"Speaker ID;Audio file;channels;duration_ms\nana;{DECOMPOSED}/a.wav;2;900",
        f"client_id\tpath\tfile\nana\t{DECOMPOSED}/a.wav\tgone.wav",
    ],
)
def test_other_headings_and_spellings_of_a_path(text, tmp_path):
    [utterance] = table(touch(tmp_path, f"{DECOMPOSED}/a.wav"), text)
    assert utterance.id == "ana-a" and (tmp_path / DECOMPOSED / "a.wav").samefile(utterance.tables["wav.scp"])


def test_composed_and_decomposed_names_are_one_speaker(tmp_path):
    folder = touch(tmp_path / "folder", f"{COMPOSED}/1.wav", f"{DECOMPOSED}/2.wav")
    rows = f"speaker,path\n{COMPOSED},folder/{COMPOSED}/1.wav\n{DECOMPOSED},folder/{DECOMPOSED}/2.wav"
    both = {"utt2spk": f"a {COMPOSED}\nb {DECOMPOSED}", "spk2utt": f"{COMPOSED} a\n{DECOMPOSED} b"}
    data = read_data_dir(write_files(tmp_path / "data", wav_scp="a 1\nb 2", spk2gender=f"{DECOMPOSED} m", **both))
    for utterances in (read_recordings(folder, []), table(tmp_path, rows), data):
        assert [utterance.speaker for utterance in utterances] == [COMPOSED, COMPOSED]
    assert data[0].tables["spk2gender"] == "m"
    (tmp_path / "trials").write_text(f"{COMPOSED} a 1\n{DECOMPOSED} b 1", "utf-8")
    assert trials_by_test(tmp_path / "trials", [COMPOSED], data) == {"a": [(0, 1, 1)], "b": [(0, 1, 2)]}


def test_a_folder_given_too_high_names_the_likely_one(tmp_path, capsys):
    touch(tmp_path, "zip/people/ana/1.wav", "zip/people/ben/1.wav", "__MACOSX/zip/._1.wav")
    read_recordings(tmp_path, notes := [])
    assert notes[0][1] == str(tmp_path / "zip/people")
    assert f"{tmp_path}/zip/people: is all taken for one speaker, 'zip'; if its folders (ana, ben)" in (
        capsys.readouterr().err
    )
    read_recordings(tmp_path / "zip/people", notes := [])
    assert not notes


FLAT = [Utterance(key, key, key) for key in ("a1", "b1")]
BY_FOLDER = [Utterance("ana-a1", "ana", ""), Utterance("ben+b1", "ben", "")]


@pytest.mark.parametrize("tests", [FLAT, BY_FOLDER])
@pytest.mark.parametrize(
    "text",
    [
        "ana-enroll test/a1.wav 1\nana-enroll test/b1.wav 0\n",  # CN-Celeb
        "ana audio/a1.flac tgt\nana audio/b1.flac imp\n",  # SITW
        "ana sid_dev/ana/a1.wav tgt\nana sid_dev/ben/b1.wav imp\n",  # VOiCES
        "modelid\tsegment\tside\ttargettype\nana\ta1\ta\ttarget\nana\tb1\ta\tnontarget\n",  # NIST
        "modelid\tsegmentid\ttargettype\tgender\nana\ta1.sph\ttarget\tf\nana\tb1.sph\tnontarget\tf\n",
        "1 enroll\\ana.wav test\\a1.wav\n0 enroll\\ana.wav test\\b1.wav\n",
        "label,model,test\n1,ana,a1\n0,ana,b1\n",
        "Our trials;;\n\nTest;Notes;Label;Model\na1;a, b;target;ana\nb1;;nontarget;ana\n",
    ],
)
def test_published_and_headed_trial_lists(text, tests, tmp_path):
    (tmp_path / "trials").write_text(text)
    found = trials_by_test(tmp_path / "trials", ["zoe", "ana"], tests)
    assert {key: [trial[:2] for trial in found[key]] for key in found} == {tests[0].id: [(1, 1)], tests[1].id: [(1, 0)]}
    scores = "".join(f"ana {test.id} {score}\n" for score, test in enumerate(tests))
    write_files(tmp_path, scores=scores, utt2spk="".join(f"{test.id} {test.speaker}\n" for test in tests))
    labelled = label_scores(tmp_path / "scores", tmp_path / "trials", tmp_path / "utt2spk")
    assert (labelled.pairs.values.tolist(), labelled.is_target.tolist()) == ([0, 1], [True, False])


def test_unlabelled_trials_the_sides_of_a_call_and_headed_scores(tmp_path):
    write_files(tmp_path, trials="modelid segmentid side\nana x a\nana x b\n", scores="LLR,test,model\n1.5,x,ana\n")
    sides = [Utterance(key, key, key) for key in ("x_A", "x_B")]
    assert trials_by_test(tmp_path / "trials", ["ana"], sides) == {"x_A": [(0, -1, 2)], "x_B": [(0, -1, 3)]}
    scores = read_scores(tmp_path / "scores")
    assert (scores.name(0), scores.values.tolist()) == ("ana x", [1.5])


def test_a_path_is_never_matched_by_guessing():
    speaker_of = {"ana-1": "ana", "ben-1": "ben", "ben-2": "ben", "ben_3": "ben"}
    names = ["x/ana/1.wav", "ana/2.wav", "ben_3.flac"]
    assert match_ids(names, speaker_of) == {"x/ana/1.wav": "ana-1", "ben_3.flac": "ben_3"}
    with pytest.raises(FarvoiceError, match="could mean any of ana-1, ben-1"):
        match_ids(["test/1.wav"], speaker_of)
    with pytest.raises(FarvoiceError, match="would both mean ben-2"):
        match_ids(["near/2.wav", "far/2.wav"], speaker_of)


def test_ids_sort_in_speaker_order_whatever_the_names():
    rng = random.Random(0)
    for _ in range(300):
        prefixes = id_prefixes("".join(rng.choices("ab-_'(.,+", k=rng.randint(1, 3))) for _ in range(20))
        ordered = sorted((prefix + rest, name) for name, prefix in prefixes.items() for rest in ("#", "z"))
        assert [name for _, name in ordered] == sorted(name for _, name in ordered)
    assert id_prefixes(["ana", "anabel"]) == {"ana": "ana-", "anabel": "anabel-"}


def assert_kaldi_accepts(data):
    """The rules of Kaldi's utils/validate_data_dir.sh, which does not come with its binaries."""
    rules = """
        ids() { cut -d ' ' -f "${2:-1}" "$1"; }
        sort -c utt2spk; sort -c -k2 utt2spk
        for file in text segments utt2dur; do [ ! -f $file ] || cmp <(ids utt2spk) <(ids $file); done
        [ ! -f spk2gender ] || cmp <(ids spk2utt) <(ids spk2gender)
        if [ -f segments ]; then
            awk 'NF != 4 || $4 <= $3 { exit 1 }' segments; cmp <(ids segments 2 | sort -u) <(ids wav.scp)
        else cmp <(ids utt2spk) <(ids wav.scp); fi"""
    call("bash", "-ec", rules, cwd=data, env={"LC_ALL": "C"})


def test_combined_and_fixed_directories_are_kaldis(call_samples, tmp_path, capsys):
    audio = tmp_path / "calls/call.wav"
    whole = write_files(tmp_path / "whole", wav_scp=f"a-1 {audio}", utt2spk="a-1 a", utt2dur="a-1 4", spk2gender="a f")
    lists = {"segments": "b-1 r 0 1\nb-2 r 1 -1", "utt2spk": "b-1 b\nb-2 b", "text": "b-1 hi", "utt2dur": "b-1 1"}
    cut = write_files(tmp_path / "cut", wav_scp=f"r {audio}", **lists)
    combine_data.run(tmp_path / "both", whole, cut)
    assert_kaldi_accepts(tmp_path / "both")
    assert [(u.start, u.end) for u in read_data_dir(tmp_path / "both")] == [(0, 4), (0, 1), (1, 4)]
    fix_data_dir.run(cut)
    assert_kaldi_accepts(cut)
    assert (cut / "text").read_text() == "b-1 hi\nb-2\n" and next(cut.glob(".backup/*/utt2dur"))
    assert capsys.readouterr().out.count("left out utt2dur") == 2


def test_prepared_data_is_kaldis_and_says_what_it_found(call_samples, speech, tmp_path):
    folder = touch(tmp_path / "people", "jean/zoo.mkv", "jean-paul/1.m4a")
    (folder / "jean/zoo.mkv").write_bytes(compressed(speech, "matroska", "libopus", 48000, video=True))
    (folder / "jean-paul/1.m4a").write_bytes(compressed(speech, "ipod", "aac", 16000))
    (tmp_path / "table").write_text("speaker,path,channel,start\nana,calls/call.wav,1,1\nAna2,calls/call.wav,,\n")
    lists = write_files(tmp_path / "lists", wav_scp=f"ana2-1 {folder}/jean-paul/1.m4a", utt2spk="ana2-1 ana2")
    said = script("steps/prepare_data.sh", "--nj", 1, tmp_path / "out", folder, tmp_path / "table", lists).stderr
    assert_kaldi_accepts(tmp_path / "out")
    found = {
        u.speaker: (samples.shape[1], rate) for u, samples, rate in read_utterances(read_data_dir(tmp_path / "out"))
    }
    assert found.items() >= {"Ana2": (2, 16000), "ana": (1, 16000), "jean": (1, 48000), "jean-paul": (1, 16000)}.items()
    assert "'Ana2' and 'ana2': differ only in case" in said and "call.wav: its two channels hold different" in said
    assert len(read_notes(tmp_path / "out")) == 2


@pytest.fixture
def matrix(rng, tmp_path):
    with writing_ark(tmp_path / "a.ark", tmp_path) as write:
        return write("x", values := rng.standard_normal((10, 4), np.float32)), values


RANGES = {"[2:5]": np.s_[2:6], "[2:5,1:1]": np.s_[2:6, 1:2], "[:,0:2]": np.s_[:, :3], "[8:11]": np.s_[8:]}


def test_ranges_in_script_files(matrix):
    location, values = matrix
    for text, part in RANGES.items():
        np.testing.assert_array_equal(ArkReader()(location + text), values[part])
    for text in ("[5:2]", "[0:12]", "[10:10]", "[0:1,0:4]", "[0:1,0:1,0:1]", "[]", "[-1:2]"):
        with pytest.raises(FarvoiceError, match="not a range within"):
            ArkReader()(location + text)


@needs_kaldi
def test_ranges_are_kaldis(matrix, tmp_path):
    (tmp_path / "in.scp").write_text("".join(f"k{n} {matrix[0]}{text}\n" for n, text in enumerate(RANGES)))
    run_kaldi(f"copy-feats scp:{tmp_path}/in.scp ark,scp:{tmp_path}/out.ark,{tmp_path}/out.scp")
    for text, line in zip(RANGES, (tmp_path / "out.scp").read_text().splitlines(), strict=True):
        np.testing.assert_array_equal(ArkReader()(matrix[0] + text), ArkReader()(line.split()[1]))


def test_a_cmvn_file_is_not_ignored_without_a_word(matrix, tmp_path, capsys):
    data = write_files(tmp_path / "data", feats_scp=f"x {matrix[0]}[0:3]", utt2spk="x s", cmvn_scp=f"s {matrix[0]}")
    assert tmp_path / "a.ark" in inputs_of([FeatureDir(data)])
    assert "cmvn.scp is not applied" in capsys.readouterr().err
