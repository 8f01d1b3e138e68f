"""The model file: safetensors, with JSON in its header."""

import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from lookalike import io
from lookalike.errors import LookalikeError

FORMAT_VERSION = 3
READABLE_VERSIONS = ("2", "3")  # the later one only has further fields


@dataclass(frozen=True)
class StoredTable:
    """One table of a model file."""

    description: dict[str, Any]
    arrays: Mapping[str, np.ndarray]


def write(path: Path, tables: Mapping[str, StoredTable], sources: Iterable[io.Input]) -> None:
    """Write the file whole or not at all. Each array is named after its table's position."""
    described = json.dumps({name: table.description for name, table in tables.items()})
    arrays = {
        f"{index}/{name}": np.ascontiguousarray(array)
        for index, table in enumerate(tables.values())
        for name, array in table.arrays.items()
    }
    header = {
        "format": "lookalike",
        "version": str(FORMAT_VERSION),
        "tables": described,
        "sources": " ".join(io.digests_of(sources)),
        "checksum": _checksum(described, arrays),
    }
    with io.replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, header))


def read(path: Path) -> tuple[dict[str, StoredTable], list[io.Fingerprint]]:
    """The tables of a model file by name, and the fingerprints of its sources."""
    if not path.is_file():
        raise LookalikeError(f"There is no model file {path}. `lookalike fit` writes one.")
    foreign = f"{path} is not a lookalike model, or it is cut short. `lookalike fit` writes one."
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != "lookalike":
                raise LookalikeError(foreign)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise LookalikeError(foreign) from error
    except OSError as error:
        raise LookalikeError(f"Cannot read {path}: {error}") from error
    if (version := header.get("version")) not in READABLE_VERSIONS:
        fix = "Fit the model again." if version == "1" else "Upgrade lookalike."
        raise LookalikeError(
            f"{path} has format version {version}, and this lookalike reads "
            f"{' and '.join(READABLE_VERSIONS)}. {fix}"
        )
    if header.get("checksum") != _checksum(header.get("tables", ""), arrays):
        raise LookalikeError(f"{path} is a damaged model file. Fit the model again.")
    tables = {
        name: StoredTable(description, _under(f"{index}/", arrays))
        for index, (name, description) in enumerate(json.loads(header["tables"]).items())
    }
    return tables, list(map(io.Fingerprint, header.get("sources", "").split()))


def _under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}


def _checksum(described: str, arrays: Mapping[str, np.ndarray]) -> str:
    checksum = zlib.crc32(described.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return f"{checksum:08x}"
