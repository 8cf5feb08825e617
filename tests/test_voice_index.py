"""The index of many speakers' voices: it spares their files, and never outlives or contradicts them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import tiny_networks
from helpers import farvoice

from farvoice import Recogniser
from farvoice.files import locked
from farvoice.store.directory import IN_USE, ModelDir
from farvoice.store.speakers import SpeakerFiles
from farvoice.store.voice_index import FEW, VoiceIndex

COUNT = FEW + 5


@pytest.fixture(scope="module")
def clip(speech):
    return np.resize(speech, 6 * 16000), 16000


@pytest.fixture(scope="module")
def crowd(clip, tmp_path_factory):
    networks, model = (
        tiny_networks.write_networks(tmp_path_factory.mktemp("networks")),
        tmp_path_factory.mktemp("crowd"),
    )
    farvoice("new", model, env={"FARVOICE_MODELS": str(networks)})
    Recogniser(model).enroll("s0", clip)
    store, rng = ModelDir(model), np.random.default_rng(0)
    [voice] = store.voices_of("s0")
    for number in range(1, COUNT):
        vector = rng.permutation(voice.arrays["vector"])
        store.speakers.write(replace(voice, speaker=f"s{number}", arrays=voice.arrays | {"vector": vector}, notes=[]))
    return model


@pytest.fixture
def model(crowd, tmp_path, monkeypatch):
    monkeypatch.setattr("farvoice.store.directory._CLOCK_STEP", 0)
    return shutil.copytree(crowd, tmp_path / "model")


def indexed(model):
    return {voice.speaker for [voice] in ModelDir(model).index.read().values()}


def vector_of(model, speaker):
    return ModelDir(model).voices_of(speaker)[0].arrays["vector"].tobytes()


def anywhere_in(model, content):
    return any(content in file.read_bytes() for file in model.rglob("*") if file.is_file())


def test_the_index_is_private_and_gives_the_same_answer_without_the_speakers_files(model, clip, monkeypatch):
    from_files = Recogniser(model).identify(clip)
    assert len(indexed(model)) == COUNT and (model / "index.npz").stat().st_mode & 0o077 == 0
    monkeypatch.delattr(SpeakerFiles, "read")
    assert Recogniser(model).identify(clip) == from_files


def test_nothing_is_kept_of_a_removed_or_replaced_voice(model, clip):
    (recogniser := Recogniser(model)).speakers()
    removed, replaced = vector_of(model, "s1"), vector_of(model, "s2")
    assert removed in (model / "index.npz").read_bytes()
    recogniser.remove("s1")
    assert not anywhere_in(model, removed) and anywhere_in(model, replaced)
    recogniser.enroll("s2", clip, replace=True)
    assert not anywhere_in(model, replaced) and len(indexed(model)) == COUNT - 2


def test_files_changed_by_hand_overrule_the_index(model):
    store = ModelDir(model)
    store.voices()
    store.speakers.file("s1").unlink()
    with store.speakers.file("s2").open("ab") as file:
        file.truncate(100)
    speakers, [damage] = Recogniser(model).inspect()
    assert "'s2' is damaged" in damage
    assert set(speakers) == indexed(model) == {f"s{number}" for number in range(COUNT)} - {"s1", "s2"}


def test_a_damaged_index_is_made_again(model):
    speakers = Recogniser(model).speakers()
    content = bytearray((model / "index.npz").read_bytes())
    content[len(content) // 2] ^= 1
    (model / "index.npz").write_bytes(content)
    assert not indexed(model)
    assert Recogniser(model).speakers() == speakers == sorted(indexed(model))


def test_a_reader_does_not_index_someone_who_was_removed_while_it_read(model, monkeypatch):
    read, last = SpeakerFiles.read, ModelDir(model).speakers.files()[-1]
    first = SpeakerFiles.owner(ModelDir(model).speakers.files()[0])

    def read_beside_a_writer(self, file):
        if file == last:
            Recogniser(model).remove(first)
        return read(self, file)

    monkeypatch.setattr(SpeakerFiles, "read", read_beside_a_writer)
    assert set(Recogniser(model).speakers()) - indexed(model) == {first}


def test_a_reader_neither_waits_for_a_writer_nor_writes_in_the_recipes_model(model, monkeypatch):
    monkeypatch.delattr(VoiceIndex, "write")
    with locked(model / ".lock"):
        assert len(Recogniser(model).speakers()) == COUNT
    (model / IN_USE).unlink()
    assert len(Recogniser(model).speakers()) == COUNT
