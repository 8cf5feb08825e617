"""Dataclasses and arrays on disk, without pickle.

A record is an uncompressed .npz. Its member `record.json` holds the structure, which refers to arrays by their members'
names, and each array's checksum. The reader is told which type to expect, so a file can never choose what is imported
or run.

Class names are never stored, so classes can be renamed. Where a field may hold one of several dataclasses, each of them
has a class attribute `TAG`, which is stored under the key "type" and must never change.
"""

import dataclasses
import functools
import io
import json
import math
import struct
import types
import typing
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from farvoice.errors import FarvoiceError
from farvoice.files import replacing

TYPE = "type"
_LOCAL_HEADER = struct.Struct("<26xHH")  # before each member of a zip: ends with the lengths of two more fields
type_hints = functools.cache(typing.get_type_hints)
Fetch = Callable[[Any], np.ndarray]  # gives the array that a structure refers to
Upgrade = Callable[[Any, Fetch], Any]  # takes an earlier release's structure to today's, which may hold arrays in place


class DamagedRecordError(FarvoiceError):
    pass


def to_json(value: Any, store: Callable[[np.ndarray], Any]) -> str:
    """Each array is replaced by what `store` returns for it."""

    def simplify(item: Any) -> Any:
        if isinstance(item, np.ndarray):
            return store(item)
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, Path):
            return str(item)
        fields = {name: getattr(item, name) for name in item.__dataclass_fields__}
        return {TYPE: item.TAG, **fields} if hasattr(item, "TAG") else fields

    return json.dumps(value, default=simplify, check_circular=False)


@functools.cache
def _decoder(kind: Any) -> Callable[[Any, Fetch], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any or kind is type(None):
        return lambda value, fetch: value
    if kind is np.ndarray:
        return lambda value, fetch: fetch(value)
    if origin is None and not dataclasses.is_dataclass(kind):
        return lambda value, fetch: kind(value)
    if origin in (types.UnionType, typing.Union):
        members = [member for member in arguments if member is not type(None)]
        if len(members) == 1:
            return lambda value, fetch: None if value is None else _decoder(members[0])(value, fetch)
        by_tag = {member.TAG: member for member in members}
        return lambda value, fetch: None if value is None else _decoder(by_tag[value[TYPE]])(value, fetch)
    if origin is None:
        fields = {name: _decoder(type_hints(kind)[name]) for name in kind.__dataclass_fields__}
        return lambda value, fetch: kind(**{k: fields[k](item, fetch) for k, item in value.items() if k != TYPE})
    parts = [_decoder(argument) for argument in arguments if argument is not ...]
    if origin is dict and arguments[1] is str:  # most of what jobs exchange
        return lambda value, fetch: dict(value)
    if origin is dict:
        return lambda value, fetch: {key: parts[1](item, fetch) for key, item in value.items()}
    if len(parts) == 1:
        return lambda value, fetch: origin(parts[0](item, fetch) for item in value)
    return lambda value, fetch: tuple(part(item, fetch) for part, item in zip(parts, value, strict=True))


def _checksums(archive: zipfile.ZipFile) -> dict[str, int]:
    """Each member is checked against these when it is read. Kept in the record too, they show a replaced array."""
    return {member.filename: member.CRC for member in archive.filelist if member.filename.endswith(".npy")}


def save(path: Path, value: Any, mode: int = 0o666) -> None:
    """Equal values give equal bytes, so that an output made again is known to be the same."""
    with replacing(path, mode) as file, zipfile.ZipFile(file, "w") as archive:

        def store(array: np.ndarray) -> str:
            name = f"{len(archive.filelist)}.npy"
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, order="C"), (1, 0), allow_pickle=False)
            return name

        structure = to_json(value, store)
        checksums = json.dumps(_checksums(archive))
        archive.writestr(zipfile.ZipInfo("record.json"), f'{{"checksums": {checksums}, "value": {structure}}}')


@functools.lru_cache(256)
def _parse_header(header: bytes) -> tuple[tuple[int, ...], np.dtype]:
    """NumPy takes longer over a header than over a small array, and speakers' files all have the same few."""
    stream = io.BytesIO(header)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    return shape, dtype


def _read_member(file: io.BufferedReader, member: zipfile.ZipInfo) -> np.ndarray:
    """Its bytes. zipfile would copy them twice, and takes longer to open a small member than this does to read it."""
    file.seek(member.header_offset)
    file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), io.SEEK_CUR)
    data = np.empty(member.file_size, np.uint8)
    if file.readinto(data.data) != len(data) or zlib.crc32(data.data) != member.CRC:
        raise ValueError(f"{member.filename} is not as it was written")
    return data


def _parse_array(data: np.ndarray) -> np.ndarray:
    """Unlike np.load, never allocates more than the bytes at hand."""
    start = 10 + int.from_bytes(data[8:10].tobytes(), "little")
    shape, dtype = _parse_header(data[:start].tobytes())
    if dtype.hasobject or math.prod(shape) * dtype.itemsize != len(data) - start:
        raise ValueError(f"an array's header claims {shape} of {dtype}, which is not what it holds")
    return np.require(data[start:].view(dtype).reshape(shape), requirements="A")


def load(path: Path, kind: Any, upgrade: Upgrade | None = None) -> Any:
    """Read a record of the type `kind`; a dict of types reads a dict with those keys.

    Records of the first release are a bare structure, without checksums. They are read only through an `upgrade`.
    """
    size = path.stat().st_size
    try:
        with open(path, "rb") as file, zipfile.ZipFile(file) as archive:
            if any(m.compress_type or not m.file_size == m.compress_size <= size for m in archive.filelist):
                raise ValueError("a member is compressed, or claims to be larger than the file")

            def read(name: str) -> np.ndarray:
                return _read_member(file, archive.getinfo(name))

            def fetch(array: str | np.ndarray) -> np.ndarray:
                return array if isinstance(array, np.ndarray) else _parse_array(read(array))

            record = json.loads(read("record.json").tobytes())
            if isinstance(record, dict) and "checksums" in record:
                if record["checksums"] != _checksums(archive):
                    raise ValueError("an array is not the one that was saved")
                value = record["value"]
            elif upgrade:
                value = upgrade(record, fetch)
            else:
                raise ValueError("it may be from an earlier release: make it again")
            if isinstance(kind, dict):
                return {key: _decoder(kind[key])(item, fetch) for key, item in value.items()}
            return _decoder(kind)(value, fetch)
    except (PermissionError, FileNotFoundError, MemoryError):
        raise
    except Exception as error:  # zipfile, json and numpy have many ways to object to damaged bytes
        raise DamagedRecordError(f"{path}: damaged, or not written by farvoice ({error})") from None
