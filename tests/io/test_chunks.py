"""A sample that is written in successive chunks."""

import polars as pl
import pytest

import lookalike as ll
from lookalike import io


def chunk(number):
    ids = [2 * number, 2 * number + 1]
    frames = {"a": pl.DataFrame({"id": ids}), "b": pl.DataFrame({"id": ids, "word": ["x", None]})}
    return {name: [table] for name, table in io.read_several(frames).items()}


LAYOUTS = {name: table.layout for name, (table,) in chunk(0).items()}


@pytest.mark.parametrize("name", ["folder", "file.db"])
def test_chunks_are_joined_in_order(tmp_path, name):
    io.Output.of(tmp_path / name, LAYOUTS).write_chunks(map(chunk, range(3)))
    found = io.read_several(tmp_path / name)
    assert found["a"].frame["id"].to_list() == list(range(6))
    assert found["b"].frame.rows() == list(enumerate(["x", None] * 3))


@pytest.mark.parametrize("name", ["folder", "file.db"])
def test_a_failure_in_a_late_chunk_keeps_nothing(tmp_path, name):
    def chunks():
        yield from map(chunk, range(2))
        raise ll.LookalikeError("No more.")

    with pytest.raises(ll.LookalikeError, match="No more"):
        io.Output.of(tmp_path / name, LAYOUTS).write_chunks(chunks())
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
