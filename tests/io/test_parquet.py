"""Parquet files from pandas and DuckDB come back with their index and their columns of bytes."""

import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike import LookalikeError, io
from lookalike.io.files import file_batches

AGES = {"age": [30, 41, 52]}


@pytest.fixture(params=[io.read, lambda path: next(file_batches(path))], ids=["held", "streamed"])
def read(request):
    return request.param


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.Index(["a", "b", "c"]), ["index"]),
        (pd.Index([7, 3, 9], name="patient"), ["patient"]),
        (pd.to_datetime(["2024-01-01", "2024-01-03", "2024-02-01"], utc=True), ["index"]),
        (pd.MultiIndex.from_arrays([[*"aab"], [1, 2, 1]], names=["ward", None]), ["ward", "index"]),
    ],
)
def test_an_index_comes_back_as_an_index(read, tmp_path, index, names):
    real = pd.DataFrame(AGES, index=index)
    real.attrs["owner"] = "Jane Doe"
    real.to_parquet(tmp_path / "t.parquet")
    table = read(tmp_path / "t.parquet")
    assert table.frame.columns == ["age", *names]
    io.write(table, tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), real)
    assert read(tmp_path / "out.parquet").layout == table.layout
    assert "Jane" not in f"{table.layout} {pq.read_schema(tmp_path / 'out.parquet').metadata}"


def test_an_index_that_numbers_the_rows_is_dropped(read, tmp_path):
    pd.DataFrame(AGES, index=[7, 3, 9]).to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").frame.columns == ["age"]


def test_columns_of_bytes_are_text_and_come_back_in_their_types(read, tmp_path):
    key = uuid.UUID("12345678-9abc-4def-8123-456789abcdef")
    raw = pa.array([key.bytes, None], pa.binary(16))
    note = pa.array(['"a"', None], pa.json_())
    real = pa.table({"id": raw.cast(pa.uuid()), "raw": raw, "town": [b"Bonn", None], "note": note})
    pq.write_table(real, tmp_path / "t.parquet", store_schema=False)  # as DuckDB writes it
    table = read(tmp_path / "t.parquet")
    assert table.frame.rows() == [(str(key), str(key), "Bonn", '"a"'), (None,) * 4]
    io.write(table, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").equals(real)


def test_other_bytes_are_refused(read, tmp_path):
    pq.write_table(pa.table({"photo": [b"\xff\xd8"]}), tmp_path / "t.parquet")
    with pytest.raises(LookalikeError, match="'photo' holds bytes that are neither text nor UUIDs"):
        read(tmp_path / "t.parquet")
    assert io.cellwise.read(tmp_path / "t.parquet", ["photo"]).frame.height == 1
