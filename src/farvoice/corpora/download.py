"""Fetching a published archive: resumably, and checked against its publisher's checksum."""

import hashlib
import http.client
import re
import shutil
import tarfile
import urllib.error
import urllib.request
from pathlib import Path

from farvoice.errors import FarvoiceError, naming

_TIMEOUT = 60
_ATTEMPTS = 5


def published_md5s(url: str) -> dict[str, str]:
    """By file name, from a file as md5sum writes it."""
    with naming(url), urllib.request.urlopen(url, timeout=_TIMEOUT) as response:
        text = response.read(1 << 20).decode("ascii", "replace")
    return {
        Path(name).name: md5.lower() for md5, name in re.findall(r"^([0-9a-fA-F]{32})\s+\*?(\S+)", text, re.MULTILINE)
    }


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _resume(url: str, partial: Path) -> bool:
    """Add to `partial`, and tell whether the server has sent it all."""
    have = partial.stat().st_size if partial.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT) as response:
            with partial.open("ab" if response.status == http.HTTPStatus.PARTIAL_CONTENT else "wb") as file:
                shutil.copyfileobj(response, file)
            return not response.length  # bytes that were promised and did not come
    except urllib.error.HTTPError as error:
        if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return True
        raise
    except (http.client.HTTPException, ConnectionError, TimeoutError):
        return False


def fetch(url: str, path: Path, md5: str) -> None:
    if path.exists():
        if _md5(path) != md5:
            raise FarvoiceError(f"{path}: does not have the published checksum; move it, and it will be fetched again")
        return
    partial = path.with_name(f"{path.name}.farvoice-part")
    with naming(url):
        if not any(_resume(url, partial) for _ in range(_ATTEMPTS)):
            raise FarvoiceError("the download keeps breaking off; run the same command to go on from where it stopped")
        if _md5(partial) != md5:
            partial.unlink()
            raise FarvoiceError("the download does not have the published checksum; run the same command to try again")
    partial.rename(path)


def unpack(archive: Path, directory: Path) -> None:
    """Only plain files are written, and only inside `directory`. Before Python 3.11.4, tarfile cannot check that."""
    try:
        with tarfile.open(archive) as members:
            for member in members:
                name = Path(member.name)
                if name.is_absolute() or ".." in name.parts or not (member.isfile() or member.isdir()):
                    raise FarvoiceError(f"{archive}: {member.name} is a link or a device, or lies outside the archive")
                if source := members.extractfile(member):
                    (directory / name).parent.mkdir(parents=True, exist_ok=True)
                    with (directory / name).open("wb") as file:
                        shutil.copyfileobj(source, file)
    except (tarfile.TarError, EOFError) as error:
        raise FarvoiceError(f"{archive}: {error}") from None
