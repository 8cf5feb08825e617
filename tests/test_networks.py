"""The pretrained networks: their features, their import, their faster graphs, and finding their files."""

import dataclasses
import hashlib
import http.server
import pickle
import threading

import numpy as np
import onnx
import pytest
import tiny_networks
from tiny_networks import REAL, needs_real_networks

from farvoice.embeddings import campplus
from farvoice.embeddings.network import cosine, pool, same_network
from farvoice.embeddings.network_import import ActivationRanges, accelerated, as_exported, import_network
from farvoice.errors import FarvoiceError
from farvoice.features.cepstra import CepstraOptions, cepstra
from farvoice.features.probe import probe_signal
from farvoice.models.onnx_graph import GraphWriter, constants, parse
from farvoice.models.onnx_runtime import OnnxGraph
from farvoice.store import networks
from farvoice.vad import silero
from farvoice.vad.detector import Signal
from farvoice.vad.silero_import import import_silero


def reference_fbank(samples, bins=80, window="povey", rate=16000, use_energy=False, snip_edges=True):
    kaldi = pytest.importorskip("kaldi_native_fbank")
    options = kaldi.FbankOptions()
    options.mel_opts.num_bins, options.use_energy = bins, use_energy
    frame = options.frame_opts
    frame.dither, frame.window_type, frame.samp_freq, frame.snip_edges = 0, window, rate, snip_edges
    fbank = kaldi.OnlineFbank(options)
    fbank.accept_waveform(rate, samples)
    fbank.input_finished()
    return np.array([fbank.get_frame(n) for n in range(fbank.num_frames_ready)])


def fbank_of(extractor, samples):
    return cepstra(samples, extractor.features)[0]


@pytest.mark.parametrize(
    ("bins", "window", "rate", "use_energy", "snip_edges"),
    [(80, "povey", 16000, False, True), (10, "hamming", 8000, True, True), (64, "hanning", 16000, False, False)],
)
def test_fbank_is_kaldis(speech, bins, window, rate, use_energy, snip_edges):
    options = CepstraOptions(
        "fbank", rate, window_type=window, num_mel_bins=bins, use_energy=use_energy, snip_edges=snip_edges
    )
    ours = cepstra(speech, options)[0]
    assert ours.shape[1] == options.dim
    assert np.allclose(ours, reference_fbank(speech * 32768, bins, window, rate, use_energy, snip_edges), atol=5e-3)


@pytest.mark.parametrize(
    ("export", "scale", "window"),
    [
        ({}, 1, "povey"),
        ({"name": "feats", "bins": 64}, 32768, "hamming"),
        ({"framework": "wespeaker", "normalize_samples": "0"}, 32768, "hamming"),
        ({"framework": "3d-speaker", "normalize_samples": "0"}, 32768, "povey"),
    ],
)
def test_a_network_gets_the_features_of_its_makers(speech, export, scale, window):
    extractor = import_network(tiny_networks.speaker_network(**export))
    quiet = speech / 300  # so that the floor under the logarithm matters
    expected = reference_fbank(quiet * scale, export.get("bins", 80), window)
    assert np.allclose(extractor.network_input(fbank_of(extractor, quiet)), expected - expected.mean(0), atol=5e-3)


def test_fingerprints_tell_networks_apart_and_ignore_how_they_were_exported():
    first, renamed, other = (as_exported(tiny_networks.speaker_network(*how)) for how in [(0,), (0, "y"), (1,)])
    assert same_network(first.fingerprint, renamed.fingerprint)
    assert not same_network(first.fingerprint, other.fingerprint)


def test_the_probe_never_changes():
    probe = probe_signal(16000)
    assert [probe.std(), probe[1000], probe[-1]] == pytest.approx([0.0399705, -0.0212475, -0.00438995], rel=1e-4)


def frame_by_frame():
    writer = GraphWriter()
    return tiny_networks.serialised(writer, writer.node("Relu", writer.input("x", [1, "frames", 80])))


def with_external_weights():
    model = onnx.load_model_from_string(tiny_networks.speaker_network())
    weights = model.graph.initializer[0]
    content = weights.raw_data
    onnx.external_data_helper.set_external_data(weights, "weights.bin")
    weights.ClearField("raw_data")
    return model.SerializeToString(), content


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not an ONNX file"),
        (b"version https://git-lfs.github.com/spec/v1\n", "not an ONNX file"),
        (tiny_networks.speaker_network()[:5000], "not an ONNX file"),
        (tiny_networks.speech_detector(), "not a speaker network.*takes input"),
        (frame_by_frame(), "not a speaker network.*one vector"),
        (tiny_networks.speaker_network(framework="nemo"), "framework 'nemo'"),
        (with_external_weights()[0], "weights in other files"),
    ],
    ids=range(7),
)
def test_what_is_no_speaker_network_is_refused(content, message):
    with pytest.raises(FarvoiceError, match=message):
        import_network(content)


def test_a_stored_graph_cannot_read_other_files(tmp_path, monkeypatch):
    graph, weights = with_external_weights()
    (tmp_path / "weights.bin").write_bytes(weights)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(FarvoiceError, match="cannot run the network"):
        OnnxGraph.from_bytes(graph).run(np.ones((1, 50, 80), np.float32))


def test_weights_in_pooling_act_as_a_choice_of_frames(rng):
    frames, chosen = rng.normal(size=(50, 6)).astype(np.float32), rng.random(50) < 0.5
    assert np.allclose(
        pool(frames, 3.0 * chosen), np.r_[frames[chosen].mean(0), frames[chosen].std(0, ddof=1)], atol=1e-5
    )


def sped_up(content, speech):
    original = as_exported(content)
    inputs = [original.network_input(fbank_of(original, x)) for x in (speech, probe_signal(16000))]
    measured = ActivationRanges(original.fingerprint, campplus.measure_ranges(original.graph, inputs))
    return original, accelerated(original, measured)


@pytest.fixture(scope="module", params=["tiny", pytest.param("real", marks=needs_real_networks)])
def original_and_fast(request, speech):
    if request.param == "tiny":
        return sped_up(tiny_networks.campplus(), speech)
    content = (REAL / networks.SPEAKER_NETWORK.name).read_bytes()
    return as_exported(content), import_network(content)


def test_eight_bits_give_the_originals_embedding_at_any_length(original_and_fast, speech, rng):
    """The toy's noiseless voice is so unlike real speech that the original network itself is unstable on it."""
    original, fast = original_and_fast
    fbank = fbank_of(fast, np.tile(speech, 3) + rng.normal(0, speech.std() / 10, 3 * len(speech)))
    assert fast.head
    for length in (61, 199, 200, 203, 455):
        assert cosine(fast.embed(fbank[20:][:length]), original.embed(fbank[20:][:length])) > 0.98
    assert np.isfinite(fast.embed(fbank[:1])).all()
    assert np.array_equal(pickle.loads(pickle.dumps(fast)).embed(fbank), fast.embed(fbank))


def test_sums_of_eight_bits_do_not_depend_on_the_cpu(original_and_fast, speech):
    """With unsigned weights, ONNX Runtime takes slower kernels, which are exact on every CPU."""
    fast = original_and_fast[1]
    model = parse(fast.graph)
    for tensor in model.graph.initializer:
        if tensor.data_type == onnx.TensorProto.INT8:
            values = onnx.numpy_helper.to_array(tensor).astype(int)
            tensor.CopyFrom(onnx.numpy_helper.from_array((values + 128).astype(np.uint8), tensor.name))
    exact = dataclasses.replace(fast, graph=OnnxGraph.from_bytes(model.SerializeToString(), optimised=True))
    assert np.array_equal(exact.frames(fbank_of(fast, speech)), fast.frames(fbank_of(fast, speech)))
    for weights in constants(parse(fast.graph).graph).values():
        if weights.dtype == np.int8 and weights.ndim:
            assert 255 * np.abs(weights[:, ::2].astype(int) + weights[:, 1::2]).max() <= np.iinfo(np.int16).max


def test_a_network_that_only_looks_like_campplus_is_run_as_it_is(speech):
    original, result = sped_up(tiny_networks.campplus(last_activation="Cos"), speech)
    assert result is original


@needs_real_networks
def test_another_export_of_the_checkpoint_is_made_fast_too():
    model = onnx.load(REAL / networks.SPEAKER_NETWORK.name)
    names = {name: f"tensor{n}" for n, node in enumerate(model.graph.node) for name in node.output}
    for node in model.graph.node:
        node.name, node.input[:], node.output[:] = "", [names.get(x, x) for x in node.input], [names[node.output[0]]]
    model.graph.output[0].name = names[model.graph.output[0].name]
    assert import_network(model.SerializeToString()).head


@pytest.fixture(scope="module", params=["tiny", pytest.param("real", marks=needs_real_networks)])
def detector(request):
    real = request.param == "real"
    return import_silero(
        (REAL / networks.SPEECH_DETECTOR.name).read_bytes() if real else tiny_networks.speech_detector()
    )


@needs_real_networks
def test_silero_in_one_pass_is_silero_step_by_step(speech):
    import onnxruntime

    path = REAL / networks.SPEECH_DETECTOR.name
    fast, session = import_silero(path.read_bytes()), onnxruntime.InferenceSession(path)
    padded, state, expected = np.pad(speech, (64, 0)), np.zeros((2, 1, 128), np.float32), []
    for first in range(0, len(speech) - 511, 512):
        output, state = session.run(
            None, {"input": padded[None, first : first + 576], "state": state, "sr": np.array(16000)}
        )
        expected.append(output.item())
    in_chunks = silero.Probabilities(fast)
    assert fast.takes_sequences
    assert np.allclose(np.concatenate([in_chunks.feed(x) for x in np.array_split(speech, 7)]), expected, atol=1e-4)


def test_a_speaker_network_is_no_speech_detector():
    with pytest.raises(FarvoiceError, match="not Silero"):
        import_silero(tiny_networks.speaker_network())


def test_speech_is_found_at_any_level(detector, rng):
    samples = np.pad(probe_signal(16000), 32000) + rng.normal(0, 1e-5, 129600).astype(np.float32)

    def detect(x):
        return detector.detect(Signal(x, 16000, cepstra(x, CepstraOptions("fbank"))[1], 0.01), True)

    voiced, seconds = detect(samples)
    assert not voiced[:165].any()  # speech starts at frame 200, and is padded
    assert not voiced[-160:].any()
    assert 1 < seconds < 4.3
    assert np.array_equal(detect(samples / 32)[0], voiced)
    assert detect(np.zeros(16000, np.float32))[1] == detect(samples[:0])[1] == 0


@pytest.mark.parametrize("rate", [8000, 16000, 22050, 48000])
def test_a_stream_gets_the_same_answers_however_it_is_cut(detector, rng, rate):
    samples, stream = np.pad(probe_signal(rate), rate), detector.stream(rate)
    whole = detector.stream(rate).feed(samples)
    cuts = np.sort(rng.integers(len(samples), size=300))
    assert np.array_equal(np.concatenate([stream.feed(x) for x in np.split(samples, cuts)]), whole)
    assert 0 <= len(samples) // (rate // 100) - len(whole) < 15
    assert 93 < np.argmax(whole) < 150  # the signal starts at 100; a step is 3.2 frames, and resampling rings early


def test_missing_networks_are_named_with_the_variable(tmp_path, monkeypatch):
    monkeypatch.setenv("FARVOICE_MODELS", str(tmp_path))
    with pytest.raises(networks.NetworksUnavailableError, match=r"campplus.*silero_vad.onnx.*FARVOICE_MODELS"):
        networks.find_networks()
    tiny_networks.write_networks(tmp_path)
    assert [path.parent for path in networks.find_networks()] == [tmp_path] * 2


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    return constants


@pytest.fixture
def mock_hub(hub_cache, monkeypatch):
    """Serves one file under any name but "absent", and lists the requests."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            requests.append(self.command)
            self.send_response(404 if self.path.endswith("absent") else 200)
            for header in {"Content-Length": "7", "ETag": '"tag"', "X-Repo-Commit": "a" * 40}.items():
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(b"weights")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        template = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(hub_cache, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield requests
        server.shutdown()


def test_a_download_is_checked_and_made_once(mock_hub):
    file = networks.HubFile("some/body", "a" * 40, "network.onnx", hashlib.sha256(b"weights").hexdigest())
    path = networks.download(file)
    mock_hub.clear()
    assert (networks.download(file), path.read_bytes(), mock_hub) == (path, b"weights", [])
    path.write_bytes(b"damaged")
    assert networks.download(file).read_bytes() == b"weights"
    with pytest.raises(networks.NetworksUnavailableError, match="SHA-256"):
        networks.download(dataclasses.replace(file, sha256="0" * 64))
    mock_hub.clear()
    with pytest.raises(networks.NetworksUnavailableError, match="cannot download"):
        networks.download(dataclasses.replace(file, name="absent"))
    assert mock_hub == ["HEAD"]


def test_a_download_from_the_real_hub(request, hub_cache):
    if not request.config.getoption("--install"):
        pytest.skip("needs --install")
    file = networks.HubFile(
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        "config.json",
        "7135149f7cffa1a573466c6e4d8423ed73b62fd2332c575bf738a0d033f70df7",
    )
    assert b"hidden_size" in networks.download(file).read_bytes()
