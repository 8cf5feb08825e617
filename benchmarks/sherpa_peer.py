"""The least that a sherpa-onnx user would write.

sherpa_peer.py enroll NETWORK VOICES FILE     adds one embedding to the NumPy file VOICES
sherpa_peer.py identify NETWORK VOICES FILE   prints the nearest of them
"""

import sys

import numpy as np
import sherpa_onnx


def load(network):
    return sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(network), 1))


def read(file):
    """sherpa-onnx decodes nothing itself."""
    if str(file).endswith(".m4a"):
        import av

        with av.open(file) as container:
            frames = [frame.to_ndarray()[0] for frame in container.decode(audio=0)]
            return np.concatenate(frames), container.streams.audio[0].rate
    import soundfile

    return soundfile.read(file, dtype="float32")


def embed(extractor, file):
    samples, rate = read(file)
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples)
    stream.input_finished()
    return extractor.compute(stream)


def manager(voices):
    speakers = sherpa_onnx.SpeakerEmbeddingManager(voices.shape[1])
    for number, voice in enumerate(voices.tolist()):
        speakers.add(f"s{number}", voice)
    return speakers


if __name__ == "__main__":
    command, network, stored, file = sys.argv[1:]
    embedding, voices = embed(load(network), file), np.load(stored)
    if command == "enroll":
        np.save(stored, np.vstack([voices, embedding], dtype=np.float32))
    else:
        print(manager(voices).search(embedding, 0.5))
