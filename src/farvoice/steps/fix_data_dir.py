"""Sort a Kaldi data directory in place, rewrite spk2utt, and drop repeated lines and entries that other files lack.

The result is one that Kaldi accepts: a segment that ends at -1 gets its true end, for which its audio is opened, and an
utterance without text gets an empty one. Each change is printed, and the old files go to a new folder in DATA/.backup.
"""

import shutil
import tempfile
from pathlib import Path

from farvoice.files import write_lines
from farvoice.kaldi.conformance import conform
from farvoice.kaldi.datadir import format_data_dir, read_data_dir


def run(data: Path) -> None:
    found = read_data_dir(data, drop=lambda problem: print(f"dropped: {problem}"))
    utterances = conform(found, segmented=(data / "segments").exists())
    files = dict(format_data_dir(utterances))
    left_out = {"segments", *(name for utterance in found for name in utterance.tables)} - files.keys()
    (data / ".backup").mkdir(exist_ok=True)
    backup = tempfile.mkdtemp(prefix="", dir=data / ".backup")
    for name in [*files, *left_out]:
        if (data / name).exists():
            shutil.copy2(data / name, backup)
    for name, lines in files.items():
        write_lines(data / name, lines)
    for name in left_out:
        (data / name).unlink(missing_ok=True)
    print(f"{data}: kept {len(utterances)} utterances; the old files are in {backup}")
