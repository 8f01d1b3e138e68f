"""What becomes of each table of the output, and whether the output can take it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from lookalike.errors import LookalikeError, listing, naming
from lookalike.io.database.targets import Columns, Target
from lookalike.io.sql_types import SqlType
from lookalike.io.table import Layout

# Where migration tools note what they have run. That describes the output, and not the source.
MIGRATION_RECORDS = {
    "__diesel_schema_migrations", "__drizzle_migrations", "__efmigrationshistory",
    "_prisma_migrations", "_sqlx_migrations", "alembic_version", "ar_internal_metadata",
    "databasechangelog", "databasechangeloglock", "django_migrations",
    "doctrine_migration_versions", "flyway_schema_history", "goose_db_version", "knex_migrations",
    "knex_migrations_lock", "schema_migrations", "sequelizemeta",
}  # fmt: skip


@dataclass(frozen=True)
class Plan:
    """The tables of a job by what is done to them, each list with parents first."""

    new: Sequence[str]  # are created
    filled: Sequence[str]  # exist, and get the new rows
    emptied: Sequence[str]  # are among the filled, and lose their old rows
    kept: Sequence[str]  # exist, and keep their own rows

    @classmethod
    def of(
        cls, target: Target, layouts: Mapping[str, Layout], empty: Collection[str], *, replace: bool
    ) -> Self:
        """Make a plan, or refuse the output. The tables in `empty` are known to get no rows."""
        existing = [name for name in layouts if target.exists(name)]
        full = [name for name in existing if target.has_rows(target.table(name))]
        if full and not replace and set(existing) <= {*full, *empty}:
            raise LookalikeError(
                f"It already has {listing(full)}, with rows. Name another database, or add "
                "--replace."
            )
        records = [name for name in full if target.address(name)[1].lower() in MIGRATION_RECORDS]
        kept = records if replace and len(layouts) > 1 else [] if replace else full
        plan = cls(
            new=[name for name in layouts if name not in existing],
            filled=[name for name in existing if name not in kept],
            emptied=[name for name in full if name not in kept],
            kept=kept,
        )
        _check_names(target, {name: layouts[name] for name in plan.new})
        target.check(plan.new, plan.filled, plan.emptied)
        columns = target.columns(plan.filled)
        for name in plan.filled:
            if name not in columns:
                raise LookalikeError(f"{name!r} is not a table. Rename or drop it.")
            with naming(f"Table {name!r}"):
                _check_columns(target, layouts[name], columns[name], has_rows=name not in empty)
        plan._check_neighbours(target, columns, empty)
        return plan

    def _check_neighbours(
        self, target: Target, columns: Mapping[str, Columns], empty: Collection[str]
    ) -> None:
        """Refuse keys between the filled tables and others that would be left without a parent."""
        filled = {target.key(name): name for name in self.filled}
        for key in target.references() if filled else []:
            child, parent = filled.get(key.child), filled.get(key.parent)
            if not child and parent in self.emptied:
                if target.has_rows(key.child, target.is_set(key)):
                    raise LookalikeError(
                        f"Rows of {key.child} refer to {parent!r}, so it cannot be replaced. "
                        "Delete those rows, or name another database."
                    )
            elif child and not parent and child not in empty:
                own = (columns[child].get(target.stored(name)) for name in key.columns)
                is_required = all(column and column.type.required for column in own)
                is_coming = key.parent in map(target.key, self.new)
                if is_required and not is_coming and not target.has_rows(key.parent):
                    raise LookalikeError(
                        f"Each row of {child!r} needs a row of {key.parent}, which is empty and "
                        "is not written. Take that table too."
                    )


def _check_names(target: Target, layouts: Mapping[str, Layout]) -> None:
    """Refuse names of new tables and columns that the engine cannot tell apart."""
    columns = [sorted(layout.columns) for layout in layouts.values()]
    groups = [(list(layouts), target.key), *((own, target.stored) for own in columns)]
    for names, form in groups:
        counts = Counter(map(form, names))
        if alike := [name for name in names if counts[form(name)] > 1]:
            raise LookalikeError(f"It cannot tell the names {listing(alike)} apart. Rename one.")
    target.check_names([name for names, _ in groups for name in names])


def _check_columns(target: Target, layout: Layout, columns: Columns, *, has_rows: bool) -> None:
    ours = {target.stored(name): name for name in sorted(layout.columns)}
    if absent := [name for key, name in ours.items() if key not in columns]:
        raise LookalikeError(
            f"It has no column {listing(absent)}. Migrate it to the source's version, or drop it."
        )
    needed = [
        own.name
        for key, own in columns.items()
        if key not in ours and own.type.required and not (own.has_default or own.is_generated)
    ]
    if needed and has_rows:
        raise LookalikeError(
            f"It needs values for {listing(needed)}, and the source has none. Add a default."
        )
    for key, name in ours.items() if target.enforces_types else []:
        own, theirs = layout.sql_types.get(name, SqlType()), columns[key].type
        if own.engine != "sqlite" and len({_family(own), _family(theirs)} - {None}) > 1:
            raise LookalikeError(
                f"Column {name!r} is of type {theirs.name}, and the source's of type {own.name}. "
                "Migrate the table to the source's version, or drop it."
            )


def _family(type_: SqlType) -> str | None:
    """The kind of a type's values, if no type of another kind can take them."""
    if type_.name == "Uuid":
        return "uuid"
    return "number" if type_.dtype.is_numeric() else "time" if type_.dtype.is_temporal() else None
