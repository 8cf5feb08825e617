"""Download mini LibriSpeech (460 MB, CC BY 4.0) into OUT, check it, and unpack it as OUT/PART/LibriSpeech.

An interrupted download goes on from where it stopped.

--url URL   a mirror of OpenSLR's resource 31
"""

from pathlib import Path

from farvoice.corpora import download
from farvoice.errors import FarvoiceError
from farvoice.jobs.outputs import Output

_PARTS = ("dev-clean-2", "train-clean-5")


def run(out: Path, *, url: str = "https://www.openslr.org/resources/31") -> None:
    if not url.startswith(("https://", "http://")):
        raise FarvoiceError(f"--url {url}: must start with https:// or http://")
    url, outputs = url.rstrip("/"), {part: Output(out / part, [], part, 1) for part in _PARTS}
    missing = {f"{part}.tar.gz": output for part, output in outputs.items() if output.why_stale()}
    md5s = download.published_md5s(f"{url}/md5sum.txt") if missing else {}
    for name, output in missing.items():
        if name not in md5s:
            raise FarvoiceError(f"{url}/md5sum.txt: has no checksum for {name}")
        print(f"Fetching {url}/{name}", flush=True)
        output.begin(keep_jobs=False)
        download.fetch(f"{url}/{name}", out / name, md5s[name])
        download.unpack(out / name, output.file())
        output.commit()
