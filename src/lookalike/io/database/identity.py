"""The fingerprints of a server's database, which stay the same however its URL is written."""

import re

import sqlalchemy
from sqlalchemy import URL, Connection

from lookalike.io.fingerprints import Fingerprint, stretched

THIS_MACHINE = r"|localhost|127\.[\d.]+|::1|/.*"
USUAL_PORTS = {"postgresql": 5432, "mysql": 3306}
SEARCH_PATH = sqlalchemy.text("""
    SELECT system_identifier, d.oid, datname, n.oid, nspname
    FROM pg_control_system(), pg_database d, pg_namespace n
    WHERE datname = current_database() AND nspname = ANY(current_schemas(false))
""")


def of_source(link: Connection) -> list[Fingerprint]:
    """The fingerprints of every schema from which a connection may read a table."""
    return [fingerprint for own in _by_schema(link).values() for fingerprint in own]


def of_destination(link: Connection) -> list[Fingerprint]:
    """The fingerprints of the one schema in which a connection creates tables.

    They include those that older models keep in `Layout.origin`, which go by a URL's text.
    """
    url, schema = link.engine.url, link.dialect.default_schema_name
    addresses = [_address(url, url.database or url.username, url.query.get("options"))]
    # The same database named without any options.
    if link.dialect.name == "postgresql" and schema == "public":
        addresses.append(_address(url, link.scalar(sqlalchemy.func.current_database().select())))
    return [*_by_schema(link).get(schema, []), *map(Fingerprint.of, addresses)]


def _by_schema(link: Connection) -> dict[str | None, list[Fingerprint]]:
    """The fingerprints of each schema on the search path.

    PostgreSQL's own identifiers hold under any host name, and on a standby server. Restoring a dump
    changes them, so a schema is known by its address too, as it is on any other server.
    """
    url, default = link.engine.url, link.dialect.default_schema_name
    if link.dialect.name != "postgresql":
        return {default: [stretched(_address(url, url.database, default))]}
    return {
        schema: [Fingerprint.of([cluster, db_id, schema_id]), stretched(_address(url, db, schema))]
        for cluster, db_id, db, schema_id, schema in link.execute(SEARCH_PATH)
    }


def _address(url: URL, database: str | None, within: object = None) -> str:
    """A place on a server as text. Model files hold its digest, so its form must not change."""
    host = str(url.host or url.query.get("host", ""))
    port = url.port or url.query.get("port") or USUAL_PORTS.get(url.get_backend_name())
    host = "" if re.fullmatch(THIS_MACHINE, host) else host.lower()
    return str([host, str(port), database, within])
