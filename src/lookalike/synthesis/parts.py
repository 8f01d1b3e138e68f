"""A sample as a folder of Parquet files, each of which any worker can draw by itself."""

from functools import partial
from pathlib import Path

from lookalike import io
from lookalike.models import Progress, Workers
from lookalike.synthesis.drawing import BLOCK_ROWS, Rows, Stream

MOST_BLOCKS = 256  # in a part
FEWEST_PARTS = 16
BATCH_ROWS = 131_072


def write_parts(
    stream: Stream, rows: int, folder: Path, workers: Workers, progress: Progress
) -> None:
    """In the order of their names the files hold the stream's first rows. All appear at once."""
    size = BLOCK_ROWS * min(rows // BLOCK_ROWS // FEWEST_PARTS + 1, MOST_BLOCKS)
    ranges = [range(start, min(start + size, rows)) for start in range(0, max(rows, 1), size)]
    with io.new_folder(folder) as scratch:
        for done, _ in enumerate(
            workers.map(partial(_write_part, stream, scratch, size), ranges), 1
        ):
            progress(done / len(ranges))


def _write_part(stream: Stream, folder: Path, size: int, rows: range) -> None:
    source = Rows(stream.blocks(rows.start // BLOCK_ROWS))
    sizes = [
        len(rows[start : start + BATCH_ROWS]) for start in range(0, max(len(rows), 1), BATCH_ROWS)
    ]
    tables = (io.Table("part", source.take(size), stream.plan.layout) for size in sizes)
    with io.written(tables, folder / f"part-{rows.start // size:06}.parquet"):
        pass
