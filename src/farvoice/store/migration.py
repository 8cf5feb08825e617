"""Reading model format 1, which farvoice 0.1.0 wrote. Everything that knows that format is here.

Its records name every dataclass under the key "@". Each file is converted as it is read, so opening a directory writes
nothing; `ModelDir.changing` brings the directory itself to the present format.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from farvoice.records import TYPE, Fetch

Fields = dict[str, Any]


def _robust(old: Fields, fetch: Fetch) -> Fields:
    return {
        TYPE: "embedding",
        "name": "robust",
        "extractor": {TYPE: "log-covariance", "streams": old["encoder"]["embedders"]},
        "back_end": old["back_end"],
        "enrolment_weights": np.array([0.55, 0.15, 0.15, 0.15], np.float32),
        "site": np.concatenate(list(map(fetch, old["site"]))) if old["site"] else None,
    }


def _cosine(old: Fields, fetch: Fetch) -> Fields:
    nuisance = {"centre": old["centre"], "axes": np.empty((0, len(fetch(old["centre"]))), np.float32)}
    weights = np.ones(1, np.float32)
    back_end = {"nuisances": [nuisance]}
    return {
        TYPE: "embedding",
        "name": "embeddings",
        "extractor": None,
        "back_end": back_end,
        "enrolment_weights": weights,
    }


def _front_end(old: Fields, fetch: Fetch) -> Fields:
    options, hmm = old.pop("vad"), old.pop("hmm_vad")
    if hmm:
        return old | {"detector": {TYPE: "hmm", "features": hmm["stream"], "segmenter": hmm["segmenter"]}}
    return old | {"detector": {TYPE: "energy", "options": options}}


def _voice(old: Fields, fetch: Fetch) -> Fields:
    """A voice made from another toolkit's embeddings had no score normalisation."""
    if old["arrays"].keys() == {"vector"}:
        return old | {"arrays": old["arrays"] | {"norm": np.array([0, 1], np.float32)}}
    return old


def _tagged(tag: str) -> Callable[[Fields, Fetch], Fields]:
    return lambda old, fetch: old | {TYPE: tag}


# By the name that the class had then. Classes that are not listed have kept their fields.
_CONVERSIONS: dict[str, Callable[[Fields, Fetch], Fields]] = {
    "MultiRoom": _tagged("gmm-ubm"),
    "Hybrid": _tagged("hybrid"),
    "Areas": _tagged("areas"),
    "Robust": _robust,
    "Cosine": _cosine,
    "FrontEnd": _front_end,
    "Voice": _voice,
    "_Enrolment": lambda old, fetch: {"model": old["model"], "voices": [old["voice"]]},
}


def upgrade(structure: Any, fetch: Fetch) -> Any:
    """Today's form of the structure of any format-1 record."""
    if isinstance(structure, list):
        return [upgrade(item, fetch) for item in structure]
    if not isinstance(structure, dict):
        return structure
    fields = {key: upgrade(item, fetch) for key, item in structure.items() if key != "@"}
    return _CONVERSIONS[structure["@"]](fields, fetch) if structure.get("@") in _CONVERSIONS else fields


def upgrade_site(structure: Any, fetch: Fetch) -> Any:
    """site.npz held thresholds alone: what else `calibrate` learnt went into model.npz."""
    return {"site": {}, "thresholds": upgrade(structure, fetch)}


def upgrade_header(old: Fields, directory: Path) -> Fields:
    """The header did not say which files belong to the model, but the recipe's stamp lists those that it wrote."""
    stamp = directory / "stamp.json"
    stamped = stamp.exists() and b'"calibration.npz"' in stamp.read_bytes()
    thresholds, calibrated = ((directory / name).exists() for name in ("calibration.npz", "site.npz"))
    return old | {"thresholds": thresholds or stamped, "calibrated": calibrated, "revision": ""}


def name_in_damaged_file(file: Path) -> str | None:
    """A speaker's file was named by a hash alone, but the name may survive in its bytes."""
    found = re.search(rb'"speaker": ("(?:[ !#-\[\]-~]|\\["\\]|\\u[0-9a-f]{4})+")', file.read_bytes())
    return json.loads(found[1]) if found else None
