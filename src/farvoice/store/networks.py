"""Finding the pretrained networks: in the user's own folder, or on the Hugging Face Hub."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from farvoice.errors import FarvoiceError

MODELS_VARIABLE = "FARVOICE_MODELS"
_PATIENCE = 5.0  # seconds for the Hub to answer at all


@dataclass(frozen=True)
class HubFile:
    repository: str
    revision: str
    name: str
    sha256: str


SPEAKER_NETWORK = HubFile(
    "csukuangfj/speaker-embedding-models",
    "0743f301363dec56491a490f6d6cbc9d67f9a3bf",
    "3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
    "aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
)
SPEECH_DETECTOR = HubFile(
    "istupakov/silero-vad-onnx",
    "b3e3ee3cce4c11ceb63b1a0b229d916069c1ddf6",
    "silero_vad.onnx",
    "1a153a22f4509e292a94e67d6f9b85e8deb25b4988682b7e174c65279d8788e3",
)


class NetworksUnavailableError(FarvoiceError):
    """The networks are not on this machine, and cannot be fetched."""


def download(file: HubFile) -> Path:
    """From the Hub's cache or, once and with a progress bar, from the Hub."""
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(file.repository, file.name, revision=file.revision)
    if isinstance(cached, str) and _is_whole(Path(cached), file):
        return Path(cached)
    try:
        # A download retries, and waits as long as the environment says. This asks once, and gives up soon.
        url = hub.hf_hub_url(file.repository, file.name, revision=file.revision)
        hub.get_hf_file_metadata(url, timeout=_PATIENCE)
        path = hub.hf_hub_download(file.repository, file.name, revision=file.revision, force_download=bool(cached))
    except Exception as error:  # the Hub's client raises its own errors, its HTTP library's and the system's
        reason = str(error).strip().partition("\n")[0][:120] or type(error).__name__
        raise NetworksUnavailableError(f"cannot download from the Hugging Face Hub ({reason})") from None
    if not _is_whole(Path(path), file):
        raise NetworksUnavailableError(f"the download of {file.name} does not have the SHA-256 that it should")
    return Path(path)


def _is_whole(path: Path, file: HubFile) -> bool:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256


def _find(file: HubFile) -> Path:
    if not (folder := os.environ.get(MODELS_VARIABLE)):
        return download(file)
    path = Path(folder, file.name).expanduser()
    if not path.is_file():
        raise NetworksUnavailableError(f"there is no {path}")
    return path


def find_networks(network: Path | None = None) -> tuple[Path, Path]:
    """The speaker network and the speech detector. The user's own `network` may have the detector beside it."""
    if network and not network.is_file():
        raise FarvoiceError(f"{network}: no such file")
    if network and (beside := network.with_name(SPEECH_DETECTOR.name)).is_file():
        return network, beside
    try:
        return network or _find(SPEAKER_NETWORK), _find(SPEECH_DETECTOR)
    except NetworksUnavailableError as error:
        wanted = [SPEECH_DETECTOR] if network else [SPEAKER_NETWORK, SPEECH_DETECTOR]
        files = " and ".join(f"{file.name} (from huggingface.co/{file.repository})" for file in wanted)
        raise NetworksUnavailableError(f"{error}; put {files} in a folder, and set {MODELS_VARIABLE} to it") from None
