"""Drawing a large sample of related tables in flat memory, as successive chunks of whole people.

A family is a table without an owner, and all the tables that it owns at any depth. Each chunk has
an equal part of every large family, and its rows refer to no other chunk's rows. The small
families, such as lookups and products, are drawn with the first chunk and shared by all.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from lookalike import io
from lookalike.columns import Draw
from lookalike.models import Progress
from lookalike.synthesis.relational.used_values import UsedValues
from lookalike.synthesis.row_stream import RowBuffer
from lookalike.synthesis.sampler import Sampler
from lookalike.synthesis.table_model import TableModels

# These are judgements of memory, not tuned.
CHUNK_CELLS = 2_000_000  # or as many as the fit held, if those were more
SHARED_PART = 0.1  # of a chunk's cells, up to which a family is drawn once
FEWEST_TOP_ROWS = 5  # in a chunk, of the table at the top of a family


def draw_chunks(sampler: Sampler, progress: Progress) -> Iterator[dict[str, io.Table]]:
    """Yield all tables, and then further rows of the large ones. A small sample is one chunk."""
    count, divided = division(sampler)
    if count == 1:
        yield sampler.drawn(progress)
        return
    tops = (name for name in divided if not sampler.tables[name].owner)
    state = _State(
        count,
        {name: RowBuffer(sampler.blocks(name, applies_rules=False)) for name in tops},
        {name: UsedValues.of(sampler.tables[name], divided) for name in divided},
    )
    for number in range(count):

        def report(share: float, number: int = number) -> None:
            progress((number + share) / count)

        key, scale = sampler.key + number, sampler.scale
        chunk = _Chunk(sampler.tables, key, scale, sampler.length, state=state, number=number)
        tables = chunk.drawn(report)
        yield {
            name: replace(own, frame=own.frame.clear()) if number and name not in divided else own
            for name, own in tables.items()
        }
        del chunk, tables  # before the next chunk is drawn


def drawn_ahead(chunks: Iterator[dict[str, io.Table]]) -> Iterator[dict[str, io.Table]]:
    """After the first chunk, draw each one on another thread while the one before it is written."""
    yield next(chunks)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, chunks, None)
        while chunk := coming.result():
            coming = pool.submit(next, chunks, None)
            yield chunk


def division(sampler: Sampler) -> tuple[int, list[str]]:
    """Return the number of chunks, and the tables whose rows are divided among them.

    A single table is never divided, and nor is a sample under conditions or in given shares.
    """
    tables, cells = sampler.tables, Counter[str]()
    tops = {name: _top_of(name, tables) for name in tables}
    for name, table in tables.items():
        if tables[tops[name]].plan and not tables[tops[name]].is_panel_of_few:
            cells[tops[name]] += round(table.rows * sampler.scale) * len(table.dtypes)
    held = sum((own.rows - own.rows_unseen) * len(own.dtypes) for own in tables.values())
    most = max(CHUNK_CELLS, held)
    large = [top for top, size in cells.items() if size > SHARED_PART * most]
    if not large or sampler.conditions or sampler.strata or tables[large[0]].is_alone:
        return 1, []
    count = min(
        round(sum(cells[top] for top in large) / most),
        *(int(tables[top].rows * sampler.scale / FEWEST_TOP_ROWS) for top in large),
    )
    return (count, [name for name, top in tops.items() if top in large]) if count > 1 else (1, [])


def _top_of(name: str, tables: TableModels) -> str:
    return _top_of(owner.table, tables) if (owner := tables[name].owner) else name


@dataclass(frozen=True)
class _State:
    """What the chunks of one sample hand on to each other."""

    count: int
    streams: Mapping[str, RowBuffer]  # of the tables at the top of the large families
    used: Mapping[str, UsedValues]  # of each table that is divided
    shared: dict[str, pl.DataFrame] = field(default_factory=dict)
    keys: dict[str, int] = field(default_factory=dict)  # of each table's made-up values
    positions: Counter[str] = field(default_factory=Counter)  # of each table's next row


@dataclass(frozen=True, kw_only=True)
class _Chunk(Sampler):
    """One chunk of a sample. Its made-up values go on from where the last chunk's ended."""

    state: _State
    number: int = 0

    def _drawn(self, name: str, rng: np.random.Generator) -> pl.DataFrame:
        if name in self.state.used:
            return self.state.used[name].without_repeats(super()._drawn(name, rng))
        if name not in self.state.shared:
            self.state.shared[name] = super()._drawn(name, rng)
        return self.state.shared[name]

    def _part_of(self, name: str, rows: int) -> int:
        count = self.state.count
        is_divided = name in self.state.used
        return (rows + count - 1 - self.number) // count if is_divided else rows

    def _stream_of(self, name: str) -> RowBuffer:
        return self.state.streams.get(name) or super()._stream_of(name)

    def _draw(self, name: str, rows: int, rng: np.random.Generator) -> Draw:
        draw, start = super()._draw(name, rows, rng), self.state.positions[name]
        self.state.positions[name] += rows
        return Draw(start + draw.positions, self.state.keys.setdefault(name, draw.key), rng)
