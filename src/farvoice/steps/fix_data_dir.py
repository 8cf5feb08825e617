"""Sort a Kaldi data directory in place, rewrite spk2utt, and drop repeated lines and entries that other files lack.

Each dropped entry is printed, and the files as they were go to a new folder in DATA/.backup.
"""

import shutil
import tempfile
from pathlib import Path

from farvoice.files import write_lines
from farvoice.kaldi.datadir import format_data_dir, read_data_dir


def run(data: Path) -> None:
    utterances = read_data_dir(data, drop=lambda problem: print(f"dropped: {problem}"))
    (data / ".backup").mkdir(exist_ok=True)
    backup = tempfile.mkdtemp(prefix="", dir=data / ".backup")
    files = dict(format_data_dir(utterances))
    if (data / "segments").exists():  # rewritten even if every segment is a whole recording
        files["segments"] = [f"{u.id} {u.recording} {u.start} {u.end}" for u in utterances]
    for name in files:
        if (data / name).exists():
            shutil.copy2(data / name, backup)
    for name, lines in files.items():
        write_lines(data / name, lines)
    print(f"{data}: kept {len(utterances)} utterances; the old files are in {backup}")
