"""The model file: safetensors, with JSON in its header."""

import json
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy

from lookalike import io
from lookalike.data.static_tables import packed, unpacked
from lookalike.errors import LookalikeError
from lookalike.models import NoColumns
from lookalike.synthesis.migration import from_format_2
from lookalike.synthesis.rule_migration import with_rules_of_format_4
from lookalike.synthesis.table_model import TableModel, TableModels

FORMAT_VERSION = 4
READABLE_VERSIONS = ("2", "3", "4")


def write(path: Path, tables: TableModels, sources: Iterable[io.Input]) -> None:
    """Write the file whole or not at all. Each array is named after its table's position."""
    described = json.dumps({name: table.model_dump(mode="json") for name, table in tables.items()})
    states = (
        t.model.state() if t.plan else {"rows": packed(t.static_rows)} for t in tables.values()
    )
    arrays = {
        f"{index}/{name}": np.ascontiguousarray(array)
        for index, state in enumerate(states)
        for name, array in state.items()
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


def read(path: Path) -> tuple[dict[str, TableModel], list[io.Input]]:
    """Read the tables of a model file by name, and the fingerprints of its sources."""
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
        raise LookalikeError(
            f"{path} has format version {version}, and this lookalike reads "
            f"{', '.join(READABLE_VERSIONS)}. Upgrade lookalike."
        )
    damaged = LookalikeError(f"{path} is a damaged model file. Fit the model again.")
    if header.get("checksum") != _checksum(header.get("tables", ""), arrays):
        raise damaged
    try:
        described = json.loads(header["tables"])
        described = described if version == "4" else with_rules_of_format_4(described)
        described = from_format_2(described) if version == "2" else described
        tables = {
            name: _restored(TableModel.model_validate(own), _under(f"{index}/", arrays))
            for index, (name, own) in enumerate(described.items())
        }
    except (ValueError, TypeError, LookupError, RuntimeError) as error:
        raise damaged from error
    origins = [table.layout.origin for table in tables.values() if table.layout.origin]
    return tables, list(map(io.Fingerprint, header.get("sources", "").split() + origins))


def _restored(table: TableModel, arrays: Mapping[str, np.ndarray]) -> TableModel:
    if not table.plan or not table.method:
        return table.changed(static_rows=unpacked(arrays["rows"]))
    has_features = bool(table.plan.feature_columns)
    return table.changed(
        model=table.method.restore(table.domain, arrays) if has_features else NoColumns()
    )


def _under(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {n.removeprefix(prefix): array for n, array in arrays.items() if n.startswith(prefix)}


def _checksum(described: str, arrays: Mapping[str, np.ndarray]) -> str:
    checksum = zlib.crc32(described.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].tobytes(), checksum)
    return f"{checksum:08x}"
