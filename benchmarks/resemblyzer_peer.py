"""What a Resemblyzer user would write. It runs in its own Python, since torch is no dependency of farvoice.

identify FILE          one decision among 60 speakers, start-up included
rate FILE              prints the CPU seconds of one such decision, once warm
embed WAV_SCP OUT      OUT/xvector.scp, for --embeddings
"""

import sys
import time

import numpy as np
from resemblyzer import VoiceEncoder, preprocess_wav

encoder, speakers = VoiceEncoder("cpu", verbose=False), np.ones((60, 256), np.float32)


def embed(path: str) -> np.ndarray:
    return encoder.embed_utterance(preprocess_wav(path))


if sys.argv[1] == "embed":
    import kaldiio

    with (
        open(sys.argv[2]) as listed,
        kaldiio.WriteHelper(f"ark,scp:{sys.argv[3]}/xvector.ark,{sys.argv[3]}/xvector.scp") as write,
    ):
        for key, path in map(str.split, listed):
            write(key, embed(path))
else:
    (speakers @ embed(sys.argv[2])).argmax()
    if sys.argv[1] == "rate":
        start = time.process_time()
        for _ in range(20):
            (speakers @ embed(sys.argv[2])).argmax()
        print((time.process_time() - start) / 20)
