"""Lists, tables, config files and archives: as typed, as damaged, and as fuzzed."""

import contextlib
import io
import json
import pickle
import random
import struct
import zipfile
import zlib

import numpy as np
import pytest
from helpers import kaldi, needs_kaldi, refusal, script, write_files

from farvoice import records
from farvoice.acoustics.rooms import simulate
from farvoice.audio.files import read_audio, write_audio
from farvoice.corpora.room_table import read_rooms
from farvoice.errors import FarvoiceError
from farvoice.kaldi.ark import ArkReader, writing_ark
from farvoice.kaldi.datadir import read_data_dir
from farvoice.kaldi.dubm import read_dubm, write_dubm
from farvoice.kaldi.lexicon import read_lexicon
from farvoice.kaldi.trials import read_scores, read_trials
from farvoice.models.gmm import Gmm
from farvoice.recipe.config import catalogue

CLEAN = {
    "wav_scp": "r1 /a b/1.wav\nr2 sox 2.wav -t wav - |\n",
    "segments": "13_1 r2 0 -1\n1_2 r1 0.5 1.5\n张-一 r1 2 3\n",
    "utt2spk": "13_1 13\n1_2 1\n张-一 张\n",
    "text": "13_1 a b\n1_2\n",
}
ROOMS = "room\trt60\twidth\tdepth\theight\noffice\t0.5\t4\t5.5\t2.7\n"


def test_untidy_lists_read_as_clean_ones(tmp_path):
    untidy = {
        name: "\ufeff" + "\r\n\r\n".join(line.replace(" ", "\t", 1) for line in text.splitlines()[::-1])
        for name, text in CLEAN.items()
    }
    clean = read_data_dir(write_files(tmp_path / "clean", **CLEAN, spk2utt="1 1_2\n13 13_1\n张 张-一\n"))
    assert read_data_dir(write_files(tmp_path / "untidy", **untidy)) == clean
    assert [(u.speaker, u.end, u.tables["wav.scp"]) for u in clean][1] == ("1", 1.5, "/a b/1.wav")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"utt2spk": "1_2 1\n13_1 13\n1_2 1\n"}, "utt2spk:3: the key '1_2' is already on line 1"),
        ({"segments": CLEAN["segments"].replace("0.5 1.5", "1.5 0.5")}, "segments:2: .*reversed"),
        ({"segments": CLEAN["segments"].replace("0.5", "soon")}, "segments:2: 'soon' is not a number"),
        ({"wav_scp": "r1 1.wav"}, "segments:1: 'r2' is not in wav.scp"),
        ({"utt2spk": "1_2 1\n13_1 13\n"}, "segments:3: .* not in utt2spk"),
        ({"utt2spk": CLEAN["utt2spk"] + "x y z"}, "utt2spk:4: .*spaces"),
        ({"spk2utt": "1 1_2 13_1\n张 张-一"}, "spk2utt:1: disagrees"),
    ],
)
def test_bad_lists_name_file_and_line(change, message, tmp_path):
    with pytest.raises(FarvoiceError, match=message):
        read_data_dir(write_files(tmp_path, **CLEAN | change))


def test_utils_fix_subset_combine_and_split(corpus, tmp_path):
    broken = write_files(
        tmp_path / "broken", **CLEAN | {"utt2spk": "1_2 1\n13_1 13\n1_2 1\nlost 9\n", "utt2area": "1_2 door"}
    )
    assert "utt2spk:3" in refusal("utils/validate_data_dir.sh", broken)
    assert script("utils/fix_data_dir.sh", broken).stdout.count("dropped") == 3
    assert "2 utterances" in script("utils/validate_data_dir.sh", "--contents", "false", broken).stdout
    assert "lost 9" in next(broken.glob(".backup/*/utt2spk")).read_text()
    script("utils/split_data.sh", broken, 2)
    assert (broken / "split2/1/utt2area").read_text() == "1_2 door\n"
    assert "cannot split 2 speakers in 3" in refusal("utils/split_data.sh", broken, 3)

    script("utils/subset_data_dir.sh", "--speakers", 2, "--per-spk", 3, corpus / "enroll", tmp_path / "some")
    script("utils/combine_data.sh", tmp_path / "both", tmp_path / "some", corpus / "test")
    assert "30 utterances of 4 speakers" in script("utils/validate_data_dir.sh", tmp_path / "both").stdout
    assert "two utterances have the id" in refusal(
        "utils/combine_data.sh", tmp_path / "x", tmp_path / "some", tmp_path / "both"
    )
    assert "did not write it" in refusal("utils/subset_data_dir.sh", corpus / "enroll", broken)


@pytest.mark.parametrize(
    "text",
    [
        ROOMS.replace("\t", ",").upper().replace("OFFICE", "office"),
        "\ufeffOur rooms;;;;\r\n\r\n" + ROOMS.replace("\t", ";").replace(".", ",").replace("\n", "\r\n") + ";;;;\r\n",
        'Height (m), "Room", RT60 (s), Width, Depth\n2.7, "office", 0.5, 4, 5.5',
        ROOMS.replace("\t", "   "),
    ],
)
def test_tables_as_people_save_them(text, tmp_path):
    (tmp_path / "rooms").write_bytes(text.encode())
    [room] = read_rooms(tmp_path / "rooms", 0)
    assert (room.name, room.rt60, room.size.tolist()) == ("office", 0.5, [4, 5.5, 2.7])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROOMS.replace("rt60", "rt60 (ms)"), "rooms:1: .*did you mean 'rt60'"),
        (ROOMS.replace("\t", ",").replace(".", ","), "rooms:2: 8 values under 5"),
        (ROOMS.replace("0.5", "300"), "rooms:2: RT60 must be"),
        (ROOMS.replace("office", "Total"), "rooms:2: a room cannot be called"),
        (ROOMS.replace("office", "../x"), "rooms:2: a room cannot be called"),
        (ROOMS + ROOMS.split("\n")[1], "rooms:3: the room 'office' is already on line 2"),
        ("room,file\na,gone.wav", "rooms:2: no such file"),
        ("name,path\na,b", "no header row"),
    ],
)
def test_bad_tables_name_line_and_cause(text, message, tmp_path):
    (tmp_path / "rooms").write_text(text)
    with pytest.raises(FarvoiceError, match=message):
        read_rooms(tmp_path / "rooms", 0)


def test_config_files_as_people_type_them(tmp_path):
    (tmp_path / "a").write_bytes(
        '\ufeff# mine\r\n--num-gauss=8\r\n\r\nNUM_GAUSS = 64 # more\r\n--cms True\r\nsnr="20, 7.5"'.encode()
    )
    assert catalogue().read(tmp_path / "a") == {"num_gauss": 64, "cms": True, "snr": (20, 7.5)}
    (tmp_path / "a").write_text(
        "--snip-edges\n--use-energy=false#as Kaldi allows\n--allow-downsample=true\n--htk-compat=false"
    )
    assert catalogue().read(tmp_path / "a") == {"snip_edges": True, "use_energy": False}
    for text, message in [
        ("--htk-compat=true", "unknown option"),
        ("--num-gauss", "needs a value"),
        ("\n--num-guass=8", "a:2: unknown option .*did you mean --num-gauss"),
        ("--num-gauss=1e9", "whole number"),
    ]:
        (tmp_path / "a").write_text(text)
        with pytest.raises(FarvoiceError, match=message):
            catalogue().read(tmp_path / "a")


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("unpickled",)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"PKL" + pickle.dumps(Bomb()), "not a Kaldi matrix"),
        (b"\0BFM " + struct.pack("<bibi", 4, 2**31 - 1, 4, 2**31 - 1), "cannot hold"),
        (b"\0BCM " + struct.pack("<ffii", 0, 1, 0, 2**31 - 1), "cannot hold"),
        (b"\0BFV " + struct.pack("<bif", 4, 3, 0), "truncated"),
    ],
    ids=range(4),
)
def test_hostile_archives_are_refused(data, message, tmp_path):
    (tmp_path / "a.ark").write_bytes(b"key " + data)
    with pytest.raises(FarvoiceError, match=message):
        ArkReader()(f"{tmp_path}/a.ark:4")


def test_records_are_never_unpickled_nor_trusted_about_size(tmp_path):
    np.save(pickled := io.BytesIO(), np.array([Bomb()]), allow_pickle=True)
    np.lib.format.write_array_header_1_0(
        huge := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    for member in (pickled, huge):
        with zipfile.ZipFile(tmp_path / "r.npz", "w") as archive:
            checksums = {"0.npy": zlib.crc32(member.getvalue())}
            archive.writestr("record.json", json.dumps({"checksums": checksums, "value": "0.npy"}))
            archive.writestr("0.npy", member.getvalue())
        with pytest.raises(FarvoiceError, match="header claims"):
            records.load(tmp_path / "r.npz", np.ndarray)


@needs_kaldi
@pytest.mark.parametrize(
    ("flags", "form", "tolerance"), [("", "ark", 0), ("", "ark,t", 1e-5), ("--compress", "ark", 0.05)]
)
def test_we_read_kaldis_features(flags, form, tolerance, rng, tmp_path):
    x = rng.standard_normal((30, 4), np.float32)
    with writing_ark(tmp_path / "ours.ark", tmp_path) as write:
        write("empty", x[:0])
        write("x", x)
    kaldi(f"copy-feats {flags} ark:{tmp_path}/ours.ark {form},scp:{tmp_path}/a.ark,{tmp_path}/a.scp")
    empty, back = (ArkReader()(line.split()[1]) for line in (tmp_path / "a.scp").read_text().splitlines())
    assert not empty.size
    np.testing.assert_allclose(back, x, atol=tolerance)


def write_ark(path):
    with writing_ark(path, path.parent) as write:
        write("k", np.ones((3, 2), np.float32))


def text_sample(text):
    return lambda path: path.write_text(text)


PARSERS = {
    "segments": (lambda path: write_files(path.parent, **CLEAN), lambda path: read_data_dir(path.parent)),
    "rooms": (
        text_sample("room,rt60,height,corners,mic\na,0.5,3,0 0 4 0 4 4 0 4,1 1 1\n"),
        lambda path: read_rooms(path, 0),
    ),
    "config": (
        text_sample("--num-gauss=64\n--snr=1 2\n--cms=true\n--noise=a.wav\n"),
        lambda path: catalogue().read(path),
    ),
    "trials": (text_sample("a x target\nb x imp\n"), read_trials),
    "scores": (text_sample("a x 1.5\nb x -2e3\n"), read_scores),
    "lexicon": (text_sample("a 1.0 x y\nb z # c\n"), read_lexicon),
    "ark": (write_ark, lambda path: ArkReader()(f"{path}:2")),
    "dubm": (lambda path: write_dubm(path, Gmm.unit(2)), read_dubm),
    "record": (lambda path: records.save(path, Gmm.unit(2)), lambda path: records.load(path, Gmm)),
    "wav": (lambda path: write_audio(path, np.zeros(9), 8000), read_audio),
}


@pytest.mark.parametrize("name", PARSERS)
def test_mutated_files_parse_or_give_our_error(name, tmp_path, request):
    (write, parse), path, rng = PARSERS[name], tmp_path / name, random.Random(name)
    write(path)
    parse(path)
    clean, refused = path.read_bytes(), 0
    pieces = [
        b"",
        b" ",
        b"\n",
        b"\r",
        b'"',
        b"'",
        b",",
        b";",
        b"-",
        b"~",
        b"\0",
        b"9" * 30,
        b"nan",
        b"[",
        b"\xff\xff\xff\x7f",
        b"\\",
    ]
    for _ in range(request.config.getoption("--fuzz")):
        data = bytearray(clean)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 1, 1, 4, 20])] = rng.choice([*pieces, rng.randbytes(1), rng.randbytes(1)])
        path.write_bytes(data)
        refused += 1
        with contextlib.suppress(FarvoiceError):
            parse(path)
            refused -= 1
    assert refused


def test_a_floor_plan_may_end_where_it_began(tmp_path):
    (tmp_path / "rooms").write_text("room,height,coefficient,corners\nell,2.5,0,0 0 5 0 5 2 2 2 2 4 0 4 0 0")
    room = read_rooms(tmp_path / "rooms", 0)[0].simulated
    assert len(room.corners) == 6
    direct = np.linalg.norm(room.source - room.mics[0]) / 343 * 16000
    assert np.abs(simulate(room, 16000)[0][:, 0]).argmax() == pytest.approx(direct, abs=1)
