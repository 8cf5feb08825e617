"""senko_peer.py FILE SHORT_FILE, in a Python that has senko: its CPU seconds for FILE, after a run on SHORT_FILE."""

import os
import sys
import time

os.cpu_count = lambda: 1  # senko starts a thread for each core that this reports

import senko  # noqa: E402

diarizer = senko.Diarizer(device="cpu")
diarizer.diarize(sys.argv[2])  # the first call also compiles code
start = time.process_time()
diarizer.diarize(sys.argv[1])
print(time.process_time() - start)
