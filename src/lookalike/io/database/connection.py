"""Naming a database and connecting to it, without ever showing its password."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from lookalike.errors import LookalikeError
from lookalike.io.platforms import sqlite_uri

if TYPE_CHECKING:
    from sqlalchemy import URL, Connection

SUFFIXES = {".db": "sqlite", ".sqlite": "sqlite", ".sqlite3": "sqlite", ".duckdb": "duckdb"}
SCHEMES = {
    r"^postgres(ql)?:": "postgresql+psycopg:",
    r"^(mysql|mariadb):": "mysql+pymysql:",
    r"^mariadb\+": "mysql+",  # this dialect serves both, so the code needs only one name
}
IN_EXTRA = ("psycopg", "pymysql", "duckdb")
# A server's settings must not change the text of the values that are read.
SNAPSHOT = {
    "postgresql": [
        "SET LOCAL DateStyle = ISO",
        "SET LOCAL TimeZone = UTC",
        "SET LOCAL extra_float_digits = 1",
    ],
    "mysql": [
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
    ],
}


@dataclass(frozen=True, repr=False)
class Database:
    """A SQLite or DuckDB file, or a server's database."""

    url: "URL"

    @classmethod
    def named(cls, place: object) -> Self | None:
        """Return the database that a URL or a file name refers to, or None."""
        text = os.fspath(place) if isinstance(place, str | os.PathLike) else ""
        is_url = re.match(r"[a-zA-Z][\w+]+:/", text)  # a `Path` leaves one slash of the two
        engine = next((own for end, own in SUFFIXES.items() if text.lower().endswith(end)), None)
        if not is_url and not engine:
            return None
        import sqlalchemy

        sqlalchemy.dialects.registry.register(
            "duckdb", "lookalike.io.database.duckdb_dialect", "DuckDbDialect"
        )
        if engine and not is_url:
            return cls(sqlalchemy.URL.create(engine, database=text))
        for scheme, with_driver in SCHEMES.items():
            text = re.sub(scheme, with_driver, text)
        try:
            url = sqlalchemy.make_url(text)
            url.get_dialect()
            if "@" in f"{url.host}{url.database}" and url.host:  # an unescaped @ in the password
                raise ValueError
        except (ValueError, sqlalchemy.exc.ArgumentError):
            raise LookalikeError(
                "The database URL is not valid. Write it as postgresql://user:password@host/name, "
                "with any @ or / in the password as %40 or %2F."
            ) from None
        engine = url.get_backend_name()
        is_no_path = re.fullmatch(r"|:memory:.*|(file|md):.*", url.database or "")
        if engine == "sqlite" and is_no_path:
            raise LookalikeError("Name a SQLite file, as in sqlite:///shop.db.")
        if engine == "duckdb" and is_no_path:
            raise LookalikeError("Name a DuckDB file, as in duckdb:///shop.duckdb.")
        if engine == "mysql" and not url.database:
            raise LookalikeError("Name a database, as in mysql://user:password@host/name.")
        return cls(url)

    def __str__(self) -> str:
        return str(self.file or self.url.set(query={}).render_as_string(hide_password=True))

    @property
    def engine(self) -> str:
        """`sqlite`, `duckdb`, `postgresql`, `mysql` (MariaDB too), or another of SQLAlchemy's."""
        return self.url.get_backend_name()

    @property
    def file(self) -> Path | None:
        """The path of a SQLite or DuckDB database, or None for a server."""
        return Path(str(self.url.database)) if self.engine in SUFFIXES.values() else None

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator["Connection"]:
        """Open a transaction. Unless it `writes`, it is a read-only snapshot."""
        import sqlalchemy

        from lookalike.io.database.column_types import teach_types

        url = self._opened_url(writes=writes)
        failures: tuple[type[Exception], ...] = (sqlalchemy.exc.SQLAlchemyError,)
        try:
            engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
            failures += (engine.dialect.loaded_dbapi.Error,)  # bulk transfers bypass SQLAlchemy
            with engine.connect() as link:
                teach_types(link.dialect)
                if self.engine == "sqlite":  # otherwise the driver commits each CREATE TABLE
                    link.exec_driver_sql("BEGIN")
                elif self.engine == "postgresql" and not writes:
                    link.execution_options(
                        isolation_level="REPEATABLE READ", postgresql_readonly=True
                    )
                for statement in [] if writes else SNAPSHOT.get(self.engine, []):
                    link.exec_driver_sql(statement)
                yield link
                link.commit()
        except ImportError as error:
            extra = 'Install the db extra: pip install ".[db]"'
            fix = extra if any(name in str(error) for name in IN_EXTRA) else "Install it."
            raise LookalikeError(f"{self} needs the driver {error.name}. {fix}") from None
        except failures as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            for secret in filter(None, (url.password, url.query.get("password"))):
                cause = cause.replace(str(secret), "***")
            verb = "write" if writes else "read"
            raise LookalikeError(f"Cannot {verb} {self}: {cause}") from None

    def _opened_url(self, *, writes: bool) -> "URL":
        """Return the URL to connect to. A file that is only read is opened read-only."""
        if not self.file:
            return self.url
        path = self.file.resolve()  # SQLAlchemy would shorten `link/..` without following the link
        if writes:
            return self.url.set(database=str(path))
        if not path.is_file():
            raise LookalikeError(f"{self} does not exist. Name a SQLite or DuckDB file.")
        if self.engine == "duckdb":
            return self.url.set(database=str(path), query={"mode": "ro"})
        return self.url.set(database=sqlite_uri(path), query={"mode": "ro", "uri": "true"})
