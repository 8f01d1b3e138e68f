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

SQLITE_SUFFIXES = (".db", ".sqlite", ".sqlite3")


@dataclass(frozen=True, repr=False)
class Database:
    """A SQLite file, or a server's database."""

    url: "URL"

    @classmethod
    def named(cls, place: object) -> Self | None:
        """Return the database that a URL or a SQLite file name refers to, or None."""
        text = os.fspath(place) if isinstance(place, str | os.PathLike) else ""
        is_url = re.match(r"[a-zA-Z][\w+]+:/", text)  # a `Path` leaves one slash of the two
        if not is_url and not text.lower().endswith(SQLITE_SUFFIXES):
            return None
        import sqlalchemy

        if not is_url:
            return cls(sqlalchemy.URL.create("sqlite", database=text))
        try:
            url = sqlalchemy.make_url(re.sub(r"^postgres(ql)?:", "postgresql+psycopg:", text))
            url.get_dialect()
            if "@" in f"{url.host}{url.database}" and url.host:  # an unescaped @ in the password
                raise ValueError
        except (ValueError, sqlalchemy.exc.ArgumentError):
            raise LookalikeError(
                "The database URL is not valid. Write it as postgresql://user:password@host/name, "
                "with any @ or / in the password as %40 or %2F."
            ) from None
        is_no_path = re.fullmatch(r"|:memory:|file:.*", url.database or "")
        if url.get_backend_name() == "sqlite" and is_no_path:
            raise LookalikeError("Name a SQLite file, as in sqlite:///shop.db.")
        return cls(url)

    def __str__(self) -> str:
        return str(self.file or self.url.set(query={}).render_as_string(hide_password=True))

    @property
    def file(self) -> Path | None:
        """The path of a SQLite database, or None for a server."""
        return Path(str(self.url.database)) if self.url.get_backend_name() == "sqlite" else None

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator["Connection"]:
        """Open a transaction. Unless it `writes`, it is a read-only snapshot."""
        import sqlalchemy

        url = self.url
        if self.file and writes:  # SQLAlchemy would shorten `link/..` without following the link
            url = url.set(database=str(self.file.resolve()))
        elif self.file:
            if not self.file.is_file():
                raise LookalikeError(f"{self} does not exist. Name a SQLite file.")
            uri = sqlite_uri(self.file.resolve())
            url = url.set(database=uri, query={"mode": "ro", "uri": "true"})
        try:
            with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).connect() as link:
                if self.file:  # otherwise the driver commits each CREATE TABLE separately
                    link.exec_driver_sql("BEGIN")
                elif link.dialect.name == "postgresql" and not writes:
                    link.execution_options(
                        isolation_level="REPEATABLE READ", postgresql_readonly=True
                    )
                yield link
                link.commit()
        except ImportError as error:
            extra = 'Install the db extra: pip install ".[db]"'
            fix = extra if "psycopg" in str(error) else "Install it."
            raise LookalikeError(f"{self} needs the driver {error.name}. {fix}") from None
        except sqlalchemy.exc.SQLAlchemyError as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            for secret in filter(None, (url.password, url.query.get("password"))):
                cause = cause.replace(str(secret), "***")
            verb = "write" if writes else "read"
            raise LookalikeError(f"Cannot {verb} {self}: {cause}") from None
