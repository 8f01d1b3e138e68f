"""The fingerprints of a server's database, which stay the same however its URL is written."""

import re
from collections.abc import Collection

import sqlalchemy
from sqlalchemy import URL, Connection

from lookalike.io.fingerprints import Fingerprint, stretched

THIS_MACHINE = r"|localhost|127\.[\d.]+|::1|/.*"
USUAL_PORTS = {"postgresql": 5432, "mysql": 3306}
SCHEMAS = sqlalchemy.text("""
    SELECT system_identifier, d.oid, datname, n.oid, nspname
    FROM pg_control_system(), pg_database d, pg_namespace n
    WHERE datname = current_database()
    AND (nspname = ANY(current_schemas(false)) OR nspname = ANY(:others))
""")
MYSQL_SERVER = sqlalchemy.text("SELECT @@hostname, @@port, @@datadir, DATABASE()")


def of_source(link: Connection, schema: str | None = None) -> list[Fingerprint]:
    """The fingerprints of a table's schema, and of those on the search path. A file has none."""
    if link.dialect.name in ("sqlite", "duckdb"):
        return []
    return [own for found in _by_schema(link, [schema]).values() for own in found]


def of_destination(link: Connection, others: Collection[str | None] = ()) -> list[Fingerprint]:
    """The fingerprints of the schema in which a connection creates tables, and of some others.

    They include those that older models keep in `Layout.origin`, which go by a URL's text.
    """
    url, schema = link.engine.url, link.dialect.default_schema_name
    addresses = [_address(url, url.database or url.username, url.query.get("options"))]
    # The same database named without any options.
    if link.dialect.name == "postgresql" and schema == "public":
        addresses.append(_address(url, link.scalar(sqlalchemy.func.current_database().select())))
    found = _by_schema(link, others)
    own = (fingerprint for name in (schema, *others) for fingerprint in found.get(name, []))
    return [*own, *map(Fingerprint.of, addresses)]


def is_same_database(link: Connection, other: Connection) -> bool:
    """Whether two connections to one engine reach the same database, in whichever schemas."""
    theirs = of_source(other)
    schemas = [other.dialect.default_schema_name]
    return bool(theirs) and not set(theirs).isdisjoint(of_destination(link, schemas))


def _by_schema(
    link: Connection, others: Collection[str | None]
) -> dict[str | None, list[Fingerprint]]:
    """The fingerprints of each schema on the search path, and of some others.

    PostgreSQL's own identifiers hold under any host name, and on a standby server. Restoring a dump
    changes them, so a schema is known by its address too, as it is on any other server.
    MariaDB and MySQL tell their own host, port and folder.
    """
    url, default = link.engine.url, link.dialect.default_schema_name
    if link.dialect.name != "postgresql":
        addresses = [_address(url, url.database, default)]
        if link.dialect.name == "mysql":
            addresses.append(str(tuple(link.execute(MYSQL_SERVER).one())))
        return {default: list(map(stretched, addresses))}
    schemas = link.execute(SCHEMAS, {"others": list(filter(None, others))})
    return {
        schema: [Fingerprint.of([cluster, db_id, schema_id]), stretched(_address(url, db, schema))]
        for cluster, db_id, db, schema_id, schema in schemas
    }


def _address(url: URL, database: str | None, within: object = None) -> str:
    """A place on a server as text. Model files hold its digest, so its form must not change."""
    host = str(url.host or url.query.get("host", ""))
    port = url.port or url.query.get("port") or USUAL_PORTS.get(url.get_backend_name())
    host = "" if re.fullmatch(THIS_MACHINE, host) else host.lower()
    return str([host, str(port), database, within])
