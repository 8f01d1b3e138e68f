"""A sample as a folder of Parquet files, each of which any worker can draw by itself."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from lookalike import io
from lookalike.models import Progress, Workers
from lookalike.synthesis.request import BATCH_ROWS
from lookalike.synthesis.row_stream import RowBuffer, RowStream

MOST_BLOCKS = 64  # in a part
FEWEST_PARTS = 16


def write_parts(
    stream: RowStream, rows: int, folder: Path, workers: Workers, progress: Progress
) -> None:
    """Write a stream's first rows as files that are in order by name and appear all at once."""
    blocks = bisect_left(range(rows + 1), rows, lo=1, key=stream.start_of)
    each = min(blocks // FEWEST_PARTS + 1, MOST_BLOCKS)
    parts = [(first, min(stream.start_of(first + each), rows)) for first in range(0, blocks, each)]
    with io.new_folder(folder) as scratch:
        for done, _ in enumerate(workers.map(partial(_write_part, stream, scratch), parts), 1):
            progress(done / len(parts))


def write_parts_in_turn(batches: Iterable[io.Table], folder: Path) -> None:
    """Write one file for each batch in this process, for rows that depend on those before them."""
    with io.new_folder(folder) as scratch:
        for number, batch in enumerate(batches):
            with io.written([batch], scratch / f"part-{number:08}.parquet"):
                pass


def _write_part(stream: RowStream, folder: Path, part: tuple[int, int]) -> None:
    """Write the rows from the start of one block up to a position."""
    source, rows = RowBuffer(stream.blocks(part[0])), part[1] - stream.start_of(part[0])
    sizes = [min(BATCH_ROWS, rows - start) for start in range(0, max(rows, 1), BATCH_ROWS)]
    tables = (io.Table("part", source.take(size), stream.encoder.layout) for size in sizes)
    with io.written(tables, folder / f"part-{part[0]:08}.parquet"):
        pass
