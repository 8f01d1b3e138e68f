"""Creating the tables that the output lacks: like the source's, or else with generic types."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from lookalike.io.database.definitions import Definitions, Statement
from lookalike.io.database.targets import Target
from lookalike.io.fingerprints import Fingerprint
from lookalike.io.keys import ForeignKey
from lookalike.io.sql_types import SqlType
from lookalike.io.table import Table

MOST_NAMED = 12


@dataclass
class Creation:
    """The making of new tables. Whatever can wait is added once their rows are in.

    That is quicker, and a definition that the rows break then costs only a notice.
    """

    target: Target
    definitions: Definitions
    firsts: Mapping[str, Table]  # the first batch of each new table, parents first
    copied: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    types: dict[str, dict[str, SqlType]] = field(default_factory=dict)

    def create_tables(self) -> None:
        """Create every table, and what it is built from."""
        target = self.target
        if not self.firsts:
            return
        self.left_out += self.definitions.left_out
        self._attempt([Statement("", [text]) for text in self.definitions.before])
        for name, table in self.firsts.items():
            if schema := target.address(name)[0]:
                target.attempt([f"CREATE SCHEMA {target.names([schema])}"])
            steps = self.definitions.tables.get(name)
            if steps and (cause := target.attempt(steps)):
                self.failures.append(f"the definition of {name} ({cause})")
            if steps and not cause:
                self.copied.append(name)
                self.types[name] = dict(table.layout.sql_types)
            else:
                self.types[name] = self._generic_types(table)
                target.run(self._generic_table(name))
            target.created.append(name)

    def make_room(self, name: str, table: Table) -> bool:
        """Widen the columns of a new table that cannot hold a batch, and say if there were any."""
        types = self.types.get(name, {}) if self.target.enforces_types else {}
        narrow = [
            column
            for column in table.frame
            if (own := types.get(column.name)) and own.name and not own.holds(column)
        ]
        for column in narrow:
            types[column.name] = types[column.name].fitted(column)
            self.target.widen(name, column.name, types[column.name])
        return bool(narrow)

    def finish(self) -> None:
        """Add keys, defaults, checks, indexes and views."""
        if not self.firsts:
            return
        target, generic = self.target, [name for name in self.firsts if name not in self.copied]
        wanted = [own for own in self.definitions.after if own.table in (None, *self.copied)]
        self.failures += self._attempt([*wanted, *self._plain_indexes(generic)])
        for name in generic if target.can_add_keys else []:
            for clause in self._foreign_keys(name):
                target.run(f"ALTER TABLE {target.table(name)} ADD {clause}")

    def notices(self) -> Iterator[str]:
        """Tell what was copied, and what was not."""
        if self.copied:
            yield "The source's definitions were copied, with any constants that they hold."
        if left := [*self.failures, *self.left_out[:MOST_NAMED]]:
            more = len(self.left_out) - MOST_NAMED
            yield f"Not copied: {'; '.join(left + [f'and {more} more'] * (more > 0))}."

    def _attempt(self, statements: Sequence[Statement]) -> list[str]:
        """Run what can be run, and describe the rest. One statement may need a later one."""
        causes = [(own, self.target.attempt(own.steps)) for own in statements]
        failed = [own for own, cause in causes if cause]
        if 0 < len(failed) < len(statements):
            return self._attempt(failed)
        return [f"{own.subject} ({cause})" for own, cause in causes if cause]

    def _generic_types(self, table: Table) -> dict[str, SqlType]:
        """Keep the input's SQL types, but change one that cannot hold the new values."""
        types = {}
        for column in table.frame:
            own = table.layout.sql_types.get(column.name, SqlType())
            is_loose = own.name and not self.target.enforces_types
            is_special = own.is_json or own.form in ("bytes", "hex")
            if column.dtype.is_float() and column.has_nulls():  # NaN is read as missing
                own = own.model_copy(update={"required": False})
            types[column.name] = own if is_loose or is_special else own.fitted(column)
        return types

    def _generic_table(self, name: str) -> str:
        target, keys = self.target, self.firsts[name].layout.written_keys
        in_keys = {own for names in [*keys.distinct, keys.referring] for own in names}
        parts = []
        for column, type_ in self.types[name].items():
            declared = target.type_name(type_, is_key=column in in_keys)
            is_own_key = keys.primary_key == (column,) and column not in keys.referring
            if is_own_key and str(type_.name).endswith("Integer"):
                declared = target.counter(name, declared)
            is_required = (type_.required and not type_.is_cut_off) or column in keys.primary_key
            parts.append(f"{target.names([column])} {declared}{' NOT NULL' * is_required}")
        parts += [f"PRIMARY KEY ({target.names(keys.primary_key)})"] * bool(keys.primary_key)
        parts += [f"UNIQUE ({target.names(names)})" for names in keys.unique]
        parts += [] if target.can_add_keys else self._foreign_keys(name)
        return f"CREATE TABLE {target.table(name)} ({', '.join(parts)})"

    def _foreign_keys(self, name: str) -> Iterator[str]:
        """Yield the clauses of a table's keys. One within a cycle is checked only at a commit."""
        target = self.target
        for key in self.firsts[name].layout.written_keys.foreign_keys:
            if not target.can_refer(name, key.table):
                self.left_out.append(f"the key from {name} to {key.table}, though its rows join")
                continue
            yield (
                f"FOREIGN KEY ({target.names(key.columns)}) REFERENCES {target.table(key.table)}"
                + f" ({target.names(key.to)})" * bool(key.to)
                + target.deferred * self._is_forward(name, key)
            )

    def _is_forward(self, name: str, key: ForeignKey) -> bool:
        order = list(self.firsts)
        return key.table in order[order.index(name) :]

    def _plain_indexes(self, names: Sequence[str]) -> Iterator[Statement]:
        """An index gets a new name, since engines differ in where a name must be unique."""
        target = self.target
        for name in names:
            for columns in self.definitions.indexes.get(name, ()):
                label = "_".join([target.address(name)[1], *columns]).encode()[:48]
                digest = Fingerprint.of([name, columns]).digest[:8]
                index = target.names([f"{label.decode(errors='ignore')}_{digest}"])
                text = f"CREATE INDEX {index} ON {target.table(name)} ({target.names(columns)})"
                yield Statement(f"the index on {name} ({', '.join(columns)})", [text])
