"""Dataclasses and arrays on disk, without pickle.

A record is an uncompressed .npz: `record.json` holds the structure, and refers to arrays by member name. The reader
is told which type to expect, so a file can never choose what is imported or run.
"""

import dataclasses
import functools
import io
import json
import math
import types
import typing
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.files import replacing

type_hints = functools.cache(typing.get_type_hints)


def to_json(value: Any, store: Callable[[np.ndarray], Any]) -> str:
    """Each array is replaced by what `store` returns for it."""

    def simplify(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            return store(item)
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, Path):
            return str(item)
        return {"@": type(item).__name__, **{name: getattr(item, name) for name in item.__dataclass_fields__}}

    return json.dumps(value, default=simplify, check_circular=False)


@functools.cache
def _decoder(kind: Any) -> Callable[[Any, Callable[[str], np.ndarray]], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or kind is type(None):
        return lambda value, fetch: value
    if kind is np.ndarray:
        return lambda value, fetch: fetch(value)
    if origin is None and not dataclasses.is_dataclass(kind):
        return lambda value, fetch: kind(value)
    if origin in (types.UnionType, typing.Union):
        members = {member.__name__: _decoder(member) for member in arguments if member is not type(None)}
        only = next(iter(members)) if len(members) == 1 else None
        return lambda value, fetch: None if value is None else members[only or value["@"]](value, fetch)
    if origin is None:
        fields = {field.name: _decoder(type_hints(kind)[field.name]) for field in dataclasses.fields(kind)}
        return lambda value, fetch: kind(**{key: fields[key](item, fetch) for key, item in value.items() if key != "@"})
    parts = [_decoder(argument) for argument in arguments if argument is not ...]
    if origin is dict and arguments[1] is str:  # most of what jobs exchange
        return lambda value, fetch: dict(value)
    if origin is dict:
        return lambda value, fetch: {key: parts[1](item, fetch) for key, item in value.items()}
    if len(parts) == 1:
        return lambda value, fetch: origin(parts[0](item, fetch) for item in value)
    return lambda value, fetch: tuple(part(item, fetch) for part, item in zip(parts, value, strict=True))


def save(path: Path, value: Any, mode: int = 0o666) -> None:
    """Equal values give equal bytes, so that an output made again is known to be the same."""
    with replacing(path, mode) as file, zipfile.ZipFile(file, "w") as archive:

        def store(array: np.ndarray) -> str:
            name = f"{len(archive.filelist)}.npy"
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)
            return name

        archive.writestr(zipfile.ZipInfo("record.json"), to_json(value, store))


def _parse_array(data: bytes) -> np.ndarray:
    """Unlike np.load, never allocates more than the bytes at hand."""
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError(f"an array's header claims {shape} of {dtype}, which is not what it holds")
    return np.frombuffer(data, dtype, offset=stream.tell()).reshape(shape).copy()


def load(path: Path, kind: Any) -> Any:
    """Read a record of the type `kind`; a dict of types reads a dict with those keys."""
    size = path.stat().st_size
    try:
        with zipfile.ZipFile(path) as archive:
            if any(m.compress_type != zipfile.ZIP_STORED or m.compress_size > size for m in archive.filelist):
                raise ValueError("a member is compressed, or claims to be larger than the file")

            def fetch(name: str) -> np.ndarray:
                return _parse_array(archive.read(name))

            value = json.loads(archive.read("record.json"))
            if isinstance(kind, dict):
                return {key: _decoder(kind[key])(item, fetch) for key, item in value.items()}
            return _decoder(kind)(value, fetch)
    except (PermissionError, MemoryError):
        raise
    except Exception as error:  # zipfile, json and numpy have many ways to object to damaged bytes
        raise FarvoiceError(f"{path}: damaged, or not written by farvoice ({error})") from None
