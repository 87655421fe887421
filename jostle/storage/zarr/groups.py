"""Zarr groups whose attributes are records, checked against a checksum whenever they are read."""

import json
import os
import zlib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from jostle.core.errors import StoreError, StoreRefused
from jostle.storage.commit import sync, write_whole
from jostle.storage.records import FORMAT_VERSION

METADATA = "zarr.json"
NOT_MEMBERS = (".", "@", "__")
"""File managers and servers leave folders behind whose names begin like this."""


def write_group(folder: Path, attributes: dict[str, Any]) -> None:
    folder.mkdir(exist_ok=True)
    metadata = {"zarr_format": 3, "node_type": "group", "attributes": attributes}
    write_whole(folder / METADATA, json.dumps(metadata, indent=1))


def read_root(store: Path) -> dict[str, Any]:
    """Read a store's own attributes, or refuse it if this release may not use it."""
    try:
        attributes = dict(json.loads((store / METADATA).read_bytes())["attributes"])
        version = int(attributes["jostle_format"])
    except (FileNotFoundError, NotADirectoryError) as error:
        raise StoreRefused(f"{store}: no store here; `jostle run` or `import` makes one") from error
    except (ValueError, KeyError, TypeError) as error:
        raise StoreRefused(f"{store / METADATA}: damaged, or not Jostle's") from error
    if version > FORMAT_VERSION:
        raise StoreRefused(f"{store}: written by a newer Jostle (format {version}); upgrade")
    return attributes


def is_group(folder: Path) -> bool:
    return (folder / METADATA).is_file()


def ensure_group(folder: Path) -> None:
    if not is_group(folder):
        write_group(folder, {})
    sync(folder.parent)  # Even if it is there: whoever made it may have been killed before this.


def children(folder: Path | str) -> list[str]:
    """List the names of a group's members, in no order."""
    try:
        with os.scandir(folder) as members:
            return [m.name for m in members if m.is_dir() and not m.name.startswith(NOT_MEMBERS)]
    except FileNotFoundError, NotADirectoryError:
        return []


def write_record(folder: Path, record: BaseModel) -> None:
    """Make the folder a group whose attributes are the record's fields and their checksum."""
    attributes = record.model_dump(mode="json")
    write_group(folder, attributes | {"crc32": _attributes_checksum(attributes)})


def read_record[Record: BaseModel](folder: Path, kind: type[Record]) -> Record:
    path = folder / METADATA
    try:
        attributes = dict(json.loads(path.read_bytes())["attributes"])
        if attributes.pop("crc32") != _attributes_checksum(attributes):
            raise ValueError("wrong checksum")
        return kind.model_validate(attributes)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise StoreError(f"{path}: missing or damaged") from error


def _attributes_checksum(attributes: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(attributes, sort_keys=True).encode())
