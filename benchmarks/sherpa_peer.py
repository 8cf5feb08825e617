"""The least that a sherpa-onnx user would write: `sherpa_peer.py NETWORK FILE` makes one embedding."""

import sys

import sherpa_onnx
import soundfile


def load(network):
    return sherpa_onnx.SpeakerEmbeddingExtractor(sherpa_onnx.SpeakerEmbeddingExtractorConfig(str(network), 1))


def embed(extractor, samples, rate):
    stream = extractor.create_stream()
    stream.accept_waveform(rate, samples)
    stream.input_finished()
    return extractor.compute(stream)


if __name__ == "__main__":
    print(embed(load(sys.argv[1]), *soundfile.read(sys.argv[2], dtype="float32"))[0])
