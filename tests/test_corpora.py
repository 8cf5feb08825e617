"""Small trees in each corpus's published layout."""

import hashlib
import http.server
import io
import tarfile
import threading
from pathlib import Path

import pytest
import soundfile
from helpers import read_results, refusal, script

from farvoice.corpora.download import unpack
from farvoice.corpora.recordings import read_recordings
from farvoice.corpora.trial_list import trials_by_test
from farvoice.errors import FarvoiceError
from farvoice.kaldi.datadir import by_speaker, read_data_dir


def touch(path, text=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


def prepared(name, root, *more):
    script(f"local/prepare_{name}.sh", root, *more, root.parent / "out")
    sets = {name: read_data_dir(root.parent / "out" / name) for name in ("background", "enroll", "test")}
    assert not by_speaker(sets["background"]).keys() & by_speaker(sets["test"]).keys()
    return sets


def counts(sets):
    return [len(utterances) for utterances in sets.values()]


def test_aishell(tmp_path):
    root, lines = tmp_path / "data_aishell", []
    touch(root / "wav/S0002.tar.gz")
    assert "archives unpacked" in refusal("local/prepare_aishell.sh", root, tmp_path / "out")
    for part, speaker in [("train", "S0002"), ("dev", "S0724"), ("test", "S0764")]:
        for number in range(50):
            touch(root / f"wav/{part}/{speaker}/BAC009{speaker}W{number:04d}.wav")
            lines += [f"BAC009{speaker}W{number:04d} 而 对 楼市\n"] * (number != 1)  # the real transcript has gaps too
    touch(root / "transcript/aishell_transcript_v0.8.txt", "".join(lines))
    sets = prepared("aishell", root)
    assert counts(sets) == [5, 30, 60]
    assert {utterance.tables["text"] for utterances in sets.values() for utterance in utterances} == {"而 对 楼市"}


def test_thchs30(tmp_path):
    root = tmp_path / "data_thchs30"
    for part, speaker in [("train", "A2"), ("dev", "B2"), ("train", "A11"), ("test", "D11")]:
        for number in range(4):
            name = f"{speaker}_{number}.wav"
            touch(root / "data" / name)
            touch(root / f"data/{name}.trn", "绿 是 阳春\nlv4 shi4 yang2 chun1\nl v4 sh ix4\n")
            touch(root / f"{part}/{name}.trn", f"../data/{name}.trn\n")
            (root / part / name).symlink_to(f"../data/{name}")
    sets = prepared("thchs30", root)
    assert counts(sets) == [8, 2, 2]
    assert sets["enroll"][0].tables["text"] == "绿 是 阳春"


def test_timit(tmp_path):
    root = tmp_path / "TIMIT"
    for speaker in ("TRAIN/DR1/FCJF0", "TRAIN/DR2/MARC0", "TEST/DR1/FAKS0"):
        for name in ("SA1", "SA2", "SI1", "SI2", "SI3", "SX1", "SX2", "SX3", "SX4", "SX5"):
            touch(root / speaker / f"{name}.WAV")
            touch(root / speaker / f"{name}.WAV.wav")
            touch(root / speaker / f"{name}.TXT", "0 46797 She had your suit.\n")
    sets = prepared("timit", root, "--targets", 2)
    assert counts(sets) == [10, 16, 4]
    assert [(u.id, u.tables["text"]) for u in sets["test"]][1] == ("FCJF0-SX5", "She had your suit.")


def test_voxceleb_runs_with_its_own_trial_list(corpus, tmp_path):
    root = tmp_path / "vox"
    for number, speaker in enumerate(sorted((corpus / "audio/background").iterdir())):
        for video, file in enumerate(sorted(speaker.iterdir())):
            (root / f"wav/id1000{number}/v-{video}").mkdir(parents=True)
            (root / f"wav/id1000{number}/v-{video}/00001.wav").symlink_to(file)
    pairs = [(a, b, video) for a in range(3) for b in range(3) for video in range(1, 6)]
    touch(
        root / "list",
        "".join(f"{int(a == b)} id1000{a}/v-0/00001.wav id1000{b}/v-{v}/00001.wav\n" for a, b, v in pairs),
    )
    assert counts(prepared("voxceleb", root, root / "list")) == [30, 3, 15]
    data = [word for name in ("background", "enroll", "test") for word in (f"--{name}", tmp_path / "out" / name)]
    script(
        "run.sh",
        "--config",
        "conf/rooms.conf",
        *data,
        "--trials",
        root / "list",
        "--num-rooms",
        1,
        "--work",
        tmp_path,
        "--nj",
        1,
    )
    assert read_results(tmp_path)["baseline", "test", "asis", "eer"] < 25


def test_voxceleb2_is_m4a_though_its_lists_say_wav(tmp_path):
    root = tmp_path / "vox"
    for name in ("dev/aac/id00012/v/00001.m4a", "test/aac/id00017/v/00001.m4a", "test/aac/id00017/w/00002.m4a"):
        touch(root / name)
    touch(root / "list", "1 id00017/v/00001.wav id00017/w/00002.m4a\n")
    sets = prepared("voxceleb", root, root / "list")
    assert counts(sets) == [1, 1, 1] and sets["enroll"][0].tables["wav.scp"].endswith("id00017/v/00001.m4a")


def test_voices_enrols_on_clean_audio_and_tests_on_other_sentences(tmp_path):
    root = tmp_path / "VOiCES_devkit"
    touch(root / "distant-16k/distractors/rm1/babb/Lab41-SRI-VOiCES-rm1-babb-mc01-stu-clo.wav")
    for part, speaker, chapters in [("train", "sp0032", "12"), ("test", "sp0115", "12"), ("test", "sp0122", "33")]:
        for segment, chapter in enumerate(chapters):
            sentence = f"{speaker}-ch00000{chapter}-sg000{segment}"
            touch(root / f"source-16k/{part}/{speaker}/Lab41-SRI-VOiCES-src-{sentence}.wav")
            for room, noise in [("rm1", "babb"), ("rm1", "none"), ("rm4", "tele")]:
                name = f"Lab41-SRI-VOiCES-{room}-{noise}-{sentence}-mc05-stu-far-dg150.wav"
                touch(root / f"distant-16k/speech/{part}/{room}/{noise}/{speaker}/{name}")
    sets = prepared("voices", root)
    assert counts(sets) == [5, 2, 6]
    assert all("-src-" in u.id and "sg0000" in u.id for u in sets["enroll"])
    assert all("-far-" in u.id and "sg0001" in u.id for u in sets["test"])


@pytest.mark.parametrize("part", ["dev", "eval"])
def test_the_voices_challenge_fits_its_own_keys(part, tmp_path):
    root, long = (
        tmp_path / "VOiCES_Box_unzip",
        "sp000{0}/Lab41-SRI-VOiCES-rm1-none-sp000{0}-ch01-sg0{1}-mc01-stu-clo-dg0",
    )
    files = [f"sid_{part}/{(long if part == 'dev' else 'eval_{}{}').format(*pair)}.wav" for pair in ("11", "12", "21")]
    for name in files:
        touch(root / "Speaker_Recognition" / name)
    model = Path(files[0]).stem if part == "dev" else "model7"
    tests = files[1:] if part == "dev" else [Path(name).name for name in files[1:]]
    touch(root / f"Speaker_Recognition/sid_{part}_lists/{part}-enroll.lst", f"{model} {files[0]}\n")
    touch(root / "keys.lst", f"{model} {tests[0]} tgt\n{model} {tests[1]} imp\n")
    script("local/prepare_voices.sh", "--trials", root / "keys.lst", root, tmp_path / "out")
    [enrolled], tested = (read_data_dir(tmp_path / "out" / name) for name in ("enroll", "test"))
    assert enrolled.tables["wav.scp"].endswith(files[0])
    trials = trials_by_test(root / "keys.lst", [enrolled.speaker], tested)
    assert trials == {tested[0].id: [(0, 1, 1)], tested[1].id: [(0, 0, 2)]}


def test_folders_keep_every_file_apart_or_say_why_not(tmp_path):
    for name in ("ann/a.wav", "ann/a.FLAC", "ann/day 2/a.mp3", "ann/notes.txt", "ann/._a.wav", "bo b/x.sph"):
        touch(tmp_path / name)
    notes = []
    assert [u.id for u in read_recordings(tmp_path, notes)] == ["ann-a.FLAC", "ann-a.wav", "ann-day_2-a", "bo_b-x"]
    assert notes == [("not audio, skipped", str(tmp_path / "ann/notes.txt"))]
    for name, message in [
        ("bo_b/y.wav", "same id"),
        ("loose.wav", "no speaker's folder"),
    ]:
        touch(tmp_path / name)
        with pytest.raises(FarvoiceError, match=message):
            read_recordings(tmp_path, [])


def librispeech_archive(part, folder):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:

        def add(name, data):
            member = tarfile.TarInfo(f"LibriSpeech/{part}/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))

        for speaker, files in enumerate(sorted(folder.iterdir()), 100 * len(part)):
            for number, file in enumerate(sorted(files.iterdir())):
                chapter, flac = 7 + number // 4, io.BytesIO()
                soundfile.write(flac, *soundfile.read(file), format="FLAC")
                add(f"{speaker}/{chapter}/{speaker}-{chapter}-{number:04d}.flac", flac.getvalue())
            add(f"{speaker}/7/{speaker}-7.trans.txt", f"{speaker}-7-0000 SOME WORDS\n".encode())
    return buffer.getvalue()


@pytest.fixture
def mirror(corpus):
    """A server on loopback that breaks off the first answer for each archive."""
    files = {
        f"{p}.tar.gz": librispeech_archive(p, corpus / "audio" / n)
        for p, n in [("dev-clean-2", "enroll"), ("train-clean-5", "background")]
    }
    files["md5sum.txt"] = "".join(f"{hashlib.md5(data).hexdigest()}  {name}\n" for name, data in files.items()).encode()
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:-1])
            data = files[self.path[1:]][start:]
            requests.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data if start else data[:5000])

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", files, requests
        server.shutdown()


DIRECT = {"no_proxy": "127.0.0.1"}


def test_one_command_downloads_resumes_checks_and_runs(mirror, tmp_path):
    url, _, requests = mirror
    arguments = [tmp_path, "--url", url, "--config", "conf/rooms.conf", "--num-rooms", 1, "--nj", 1]
    script("local/run_mini_librispeech.sh", *arguments, env=DIRECT)
    assert requests == [0, 0, 5000, 0, 5000]
    enroll, test = (read_data_dir(tmp_path / "corpus" / name) for name in ("enroll", "test"))
    assert {u.id.split("-")[1] for u in enroll} == {"7"} and {u.id.split("-")[1] for u in test} == {"8"}
    assert enroll[0].tables["text"] == "SOME WORDS"
    assert read_results(tmp_path)["baseline", "test", "mean", "eer"] < 30
    script("local/run_mini_librispeech.sh", *arguments, env=DIRECT)
    assert len(requests) == 5


@pytest.mark.parametrize(("name", "kind"), [("../outside", tarfile.REGTYPE), ("link", tarfile.SYMTYPE)])
def test_an_archive_cannot_write_outside_its_directory(name, kind, tmp_path):
    member = tarfile.TarInfo(name)
    member.type, member.linkname = kind, str(tmp_path)
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        archive.addfile(member)
    with pytest.raises(FarvoiceError, match="outside the archive"):
        unpack(tmp_path / "a.tar", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["a.tar"]


def test_a_download_with_the_wrong_checksum_is_not_unpacked(mirror, tmp_path):
    url, files, _ = mirror
    files["dev-clean-2.tar.gz"] += b"x"
    assert "published checksum" in refusal("local/download_mini_librispeech.sh", "--url", url, tmp_path, env=DIRECT)
    assert not list(tmp_path.rglob("*.flac"))
