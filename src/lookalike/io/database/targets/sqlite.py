"""Writing to SQLite."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import polars as pl

from lookalike.errors import Notice
from lookalike.io.database.targets.base import Columns, Target


class Sqlite(Target):
    """SQLite enforces no foreign key unless it is asked to, so a cycle loads and nothing cascades.

    The keys are checked once all rows are in.
    """

    enforces_types = False
    can_add_keys = False

    def columns(self, names: Collection[str]) -> dict[str, Columns]:
        """A lone INTEGER key numbers itself, though it declares no default."""
        found = super().columns(names)
        for name, columns in found.items():
            keys = [own for own in self.run(f"PRAGMA table_info({self.table(name)})") if own.pk]
            if len(keys) == 1 and keys[0].type.upper() == "INTEGER":
                key = self.stored(keys[0].name)
                columns[key] = replace(columns[key], has_default=True)
        return found

    def triggers(self, names: Collection[str]) -> list[str]:
        found = self.run("SELECT name, tbl_name FROM sqlite_master WHERE type = 'trigger'")
        tables = set(map(self.key, names))
        return [trigger for trigger, table in found if self.key(table) in tables]

    def counter(self, name: str, type_name: str) -> str:
        return "INTEGER"

    @contextmanager
    def loading(self, names: Sequence[str]) -> Iterator[None]:
        yield
        self.check_joins([name for name in names if name not in self.created])
        self.run("PRAGMA ignore_check_constraints = OFF")
        for name in self.created:
            if (fault := self.run(f"PRAGMA quick_check({self.table(name)})").scalar()) != "ok":
                notice = f"Some new rows break a check that was copied from the source: {fault}."
                warnings.warn(notice, Notice, stacklevel=2)

    def sendable(self, column: pl.Series) -> pl.Series:
        return column.dt.to_string("iso") if column.dtype.is_temporal() else column

    def load(self, name: str, frame: pl.DataFrame) -> None:
        """A copied check cannot be added afterwards, so it is only tested afterwards."""
        self.run(f"PRAGMA ignore_check_constraints = {int(name in self.created)}")
        super().load(name, frame)
