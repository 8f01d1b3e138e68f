"""Regrouping the chunks of a sample by table, for files that are written one after another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryFile

import polars as pl

from lookalike.io.table import Table

# A part of a sample whose keys join within it or to earlier chunks: each table's batches, with
# parents before their children. The first chunk has at least one batch of every table.
Chunk = Mapping[str, Iterable[Table]]


def by_table(chunks: Iterable[Chunk], folder: Path) -> Iterator[tuple[str, Iterator[Table]]]:
    """Yield each table's name with all its batches, which must be read before the next table's.

    The first table's batches pass straight through. The others wait in a nameless file in `folder`,
    so that memory does not grow with the sample.
    """
    chunks = iter(chunks)
    first = next(chunks)
    leading, *others = first
    waiting: dict[str, list[tuple[Table, int, int]]] = defaultdict(list)
    with ExitStack() as closing:
        spool = cache(lambda: closing.enter_context(TemporaryFile(dir=folder)))

        def passing(chunk: Chunk) -> Iterator[Table]:
            yield from chunk.get(leading, ())
            for name in others:
                for batch in chunk.get(name, ()):
                    start = spool().tell()
                    size = spool().write(batch.frame.write_ipc(None, compression="lz4").getbuffer())
                    waiting[name].append((replace(batch, frame=pl.DataFrame()), start, size))

        def restored(name: str) -> Iterator[Table]:
            for batch, start, size in waiting[name]:
                spool().seek(start)
                yield replace(batch, frame=pl.read_ipc(spool().read(size)))

        yield leading, chain.from_iterable(map(passing, chain([first], chunks)))
        for name in others:
            yield name, restored(name)
