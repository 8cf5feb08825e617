"""The system `neural`, through the commands and the recipe."""

import json
import shutil

import kaldiio
import numpy as np
import pytest
import tiny_networks
from helpers import farvoice, read_results, read_scores, refusal, script
from tiny_networks import REAL, needs_real_networks

from farvoice import AudioError, Recogniser
from farvoice.acoustics.adaptive_beam import AdaptiveBeam
from farvoice.audio.files import read_audio, write_audio
from farvoice.corpora.recordings import file_utterance
from farvoice.embeddings.network import cosine
from farvoice.kaldi.datadir import write_data_dir


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The environment of a user who has their own networks."""
    return {"FARVOICE_MODELS": str(tiny_networks.write_networks(tmp_path_factory.mktemp("networks")))}


@pytest.fixture
def no_networks(tmp_path):
    return {"FARVOICE_MODELS": "", "HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}


def recordings(corpus, part):
    return {folder.name: sorted(folder.iterdir()) for folder in sorted((corpus / "audio" / part).iterdir())}


@pytest.fixture(scope="module")
def door(tiny, corpus, tmp_path_factory):
    """A model from `farvoice new` that has been moved, with the networks' files nowhere near."""
    root = tmp_path_factory.mktemp("door")
    assert "no back end for this network" in farvoice("new", root / "made", env=tiny).stderr
    recogniser = Recogniser(shutil.move(root / "made", root / "door"))
    for speaker, files in recordings(corpus, "enroll").items():
        recogniser.enroll(speaker, *files)
    return root / "door"


def test_a_new_model_names_its_speakers_without_the_networks_files(door, corpus, no_networks):
    speaker, files = next(iter(recordings(corpus, "test").items()))
    assert (
        json.loads(farvoice("identify", door, "--json", "--together", *files, env=no_networks).stdout)["speaker"]
        == speaker
    )


def test_identify_loads_none_of_the_slow_libraries(door, corpus):
    file = next(iter(recordings(corpus, "test").values()))[0]
    imports = farvoice("identify", door, file, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "onnxruntime" in loaded
    assert not loaded & {"numba", "onnx", "huggingface_hub", "scipy", "soundfile", "kaldiio"}
    assert not loaded & {"numpy.random", "numpy.ma", "farvoice.diarization"}


def test_new_replaces_nothing_and_leaves_nothing_when_it_fails(door, tmp_path, tiny, no_networks):
    assert "exists already" in farvoice("new", door, env=tiny, status=2).stderr
    assert Recogniser(door).speakers()
    (wrong := tmp_path / "wrong.onnx").write_bytes(tiny_networks.speech_detector())
    refused = farvoice("new", tmp_path / "model", "--network", wrong, env=tiny, status=2)
    assert f"{wrong}: not a speaker network" in refused.stderr
    (message,) = farvoice("new", tmp_path / "model", env=no_networks, status=2).stderr.splitlines()
    assert all(word in message for word in ("campplus", "silero_vad.onnx", "FARVOICE_MODELS"))
    assert list(tmp_path.iterdir()) == [wrong]


def test_embed_writes_the_same_vectors_as_json_and_as_an_archive(door, corpus, tmp_path):
    files = next(iter(recordings(corpus, "test").values()))[:2]
    write_audio(silence := tmp_path / "silence.wav", np.zeros(16000, np.float32), 16000)
    done = farvoice("embed", door, files[0], silence, files[1], status=2)
    assert "silence.wav: holds no speech" in done.stderr
    farvoice("embed", door, *files, "--ark", tmp_path / "xvector.ark")
    archive = kaldiio.load_scp(str(tmp_path / "xvector.scp"))
    for file, line in zip(files, map(json.loads, done.stdout.splitlines()), strict=True):
        assert line["file"] == str(file)
        assert np.array_equal(np.float32(line["embedding"]), archive[file.stem])
    assert "would have the key" in farvoice("embed", door, *files, *files, "--ark", tmp_path / "x.ark", status=2).stderr


def test_a_model_with_an_array_hears_its_beam(tiny, monkeypatch, tmp_path, speech, rng):
    monkeypatch.setenv("FARVOICE_MODELS", tiny["FARVOICE_MODELS"])
    mics = [[0, 0, 0], [0.05, 0, 0], [-0.05, 0, 0]]
    recogniser = Recogniser.new(tmp_path, mics=mics)
    heard = speech[:, None] + rng.normal(0, 0.3 * speech.std(), (len(speech), 3)).astype(np.float32)
    assert np.allclose(recogniser.embed((heard, 16000)), recogniser.embed((AdaptiveBeam(mics)(heard, 16000), 16000)))
    assert np.allclose(recogniser.embed((heard, 16000), channel=1), recogniser.embed((heard[:, 1], 16000)))


@needs_real_networks
def test_the_default_network_has_thresholds_from_the_first_speaker_on(corpus, tmp_path, rng):
    assert not farvoice("new", tmp_path / "door", env={"FARVOICE_MODELS": str(REAL)}).stderr
    recogniser, (speaker, files) = Recogniser(tmp_path / "door"), next(iter(recordings(corpus, "enroll").items()))
    recogniser.enroll(speaker, *files)
    assert recogniser.verify(speaker, *recordings(corpus, "test")[speaker]).threshold > -np.inf
    assert recogniser.identify(*files, false_alarm=None).speaker == speaker
    noise = rng.normal(0, 0.1, 48000), 16000
    assert recogniser.identify(noise).speaker is None
    with pytest.raises(AudioError, match="no speech"):
        recogniser.enroll("nobody", noise)


def data_arguments(corpus, work):
    return ["--enroll", corpus / "enroll", "--test", corpus / "test", "--work", work, "--nj", 1]


def test_the_recipe_scores_as_the_saved_model_does_beside_the_plain_network(corpus, tmp_path, tiny):
    (network := tmp_path / "wespeaker.onnx").write_bytes(tiny_networks.speaker_network(1, "feats", bins=64))
    more = ["--background", corpus / "background", "--test-rooms", corpus / "rooms.tsv", "--impostor-tests", 14]
    arguments = ["--config", "conf/neural.conf", *data_arguments(corpus, tmp_path), *more]
    script("run.sh", *arguments, "--network", network, env=tiny)
    results = read_results(tmp_path)
    assert {system for system, *_ in results} == {"neural", "plain"}
    assert max(results[system, "test", "asis", "id_error"] for system in ("neural", "plain")) < 40  # chance is 75
    assert [path.name for path in (tmp_path / "exp/models").iterdir()] == ["neural"]
    scores = read_scores(tmp_path / "exp/scores/neural/test/asis/scores")
    for utterance, file in map(str.split, (corpus / "test/wav.scp").read_text().splitlines()[:2]):
        for speaker, score in Recogniser(tmp_path / "exp/models/neural").identify(read_audio(corpus / file)).ranking:
            assert score == pytest.approx(scores[speaker, utterance], abs=1e-3)

    exp, other = tmp_path / "exp/neural", tmp_path / "other"
    script("steps/import_networks.sh", other, env=tiny)
    mismatch = [
        "--extractor",
        other,
        "--back-end",
        exp / "back-end",
        "neural",
        tmp_path / "data/neural/xvectors/enroll",
    ]
    assert "back-end was made with another extractor" in refusal(
        "steps/make_embedding_system.sh", *mismatch, tmp_path / "no"
    )


def test_the_trials_experiment_embeds_each_recording_once(corpus, door, tmp_path, tiny):
    files = {f"{name}-{at}": file for name, own in recordings(corpus, "test").items() for at, file in enumerate(own)}
    models = {"only-a-model": min((corpus / "audio/enroll").glob("*/*"))} | dict(list(files.items())[::5])
    write_data_dir(tmp_path / "models", [file_utterance(f"m{key}", f"m{key}", file) for key, file in models.items()])
    write_data_dir(
        tmp_path / "test", [file_utterance(key, key.rpartition("-")[0], file) for key, file in files.items()]
    )
    pairs = [(model, test) for model in models for test in files if model != test]
    lines = [f"m{model} {test} {int(model[:-2] == test[:-2])}\n" for model, test in pairs]
    (tmp_path / "list").write_text("".join(lines))
    data = ["--enroll", tmp_path / "models", "--test", tmp_path / "test", "--trials", tmp_path / "list"]
    more = ["--background", corpus / "background", "--test-rooms", corpus / "rooms.tsv", "--nj", 1]
    command = ["run.sh", "--config", "conf/trials.conf", *data, *more, "--work", tmp_path / "work"]
    done = script(*command, env=tiny)
    assert "too good" not in done.stdout + done.stderr and "recognisers are in" not in done.stderr
    assert len(kaldiio.load_scp(str(tmp_path / "work/data/trials/xvectors/all/asis/xvector.scp"))) == len(files) + 1
    results = read_results(tmp_path / "work")
    assert max(results[system, "test", "asis", "eer"] for system in ("cosine", "back-end")) < 40
    assert ("back-end", "test", "office", "eer") in results
    scores = read_scores(tmp_path / "work/exp/scores/cosine/test/asis/scores")
    vectors = {key: Recogniser(door).embed(file) for key, file in (files | models).items()}
    assert len(scores) == len(pairs)
    for model, test in pairs:
        assert scores[f"m{model}", test] == pytest.approx(cosine(vectors[model], vectors[test]), abs=1e-4)

    (tmp_path / "list").write_text("".join(lines) + "m{0} {0} 1\n".format(next(iter(files))))
    done = script(*command, env=tiny)
    assert "too good: the enrolment holds audio of 1 of the" in done.stdout + done.stderr
    assert "embeds each recording alone" in refusal(*command, "--group", 2, env=tiny)


def test_with_an_array_neural_hears_the_beam_and_plain_one_microphone(corpus, tmp_path, tiny):
    room = [
        "--test-conditions",
        "areas",
        "--grid",
        "1 1",
        "--snr",
        5,
        "--site",
        corpus / "background",
        "--site-seconds",
        15,
    ]
    script(
        "run.sh", "--config", "conf/neural.conf", *data_arguments(corpus, tmp_path), *room, "--stop-stage", 6, env=tiny
    )
    assert Recogniser(tmp_path / "exp/models/neural").front_end.adaptive_beam

    def quiet_level(features):
        (script_file,) = (tmp_path / "data/neural" / features).glob("test/test/area1-snr5/feats.scp")
        return np.mean([np.quantile(x[:, 40:], 0.1) for x in kaldiio.load_scp(str(script_file)).values()])

    assert quiet_level("feats") < quiet_level("plain/feats") - 0.7  # 3 dB


@pytest.mark.parametrize("available", [True, False])
def test_users_data_get_both_systems_or_one_line_and_robust(corpus, tmp_path, tiny, no_networks, available):
    done = script(
        "run.sh", *data_arguments(corpus, tmp_path), "--stop-stage", 0, env=tiny if available else no_networks
    )
    assert {path.name for path in (tmp_path / "data").iterdir()} == ({"neural", "robust"} if available else {"robust"})
    assert done.stderr.count("FARVOICE_MODELS") == (not available)


def test_the_neural_preset_without_networks_stops_at_once(corpus, tmp_path, no_networks):
    arguments = ["--config", "conf/neural.conf", *data_arguments(corpus, tmp_path)]
    assert "FARVOICE_MODELS" in refusal("run.sh", *arguments, env=no_networks)
    assert "--num-ceps" in refusal("run.sh", *arguments, "--num-ceps", 20, env=no_networks)
