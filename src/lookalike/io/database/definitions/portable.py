"""The definitions that any engine can take from any other."""

from collections.abc import Collection, Iterator

from lookalike.io.database.definitions.base import Statement
from lookalike.io.database.targets import Target
from lookalike.io.fingerprints import Fingerprint


def plain_indexes(source: Target, target: Target, names: Collection[str]) -> Iterator[Statement]:
    """Yield the source's indexes on whole columns of all rows. The unique ones are keys already.

    An index gets a new name, since engines differ in where a name must be unique.
    """
    for name in names:
        for columns in dict.fromkeys(source.indexes(name)):
            label = "_".join([target.address(name)[1], *columns]).encode()[:48]
            digest = Fingerprint.of([name, columns]).digest[:8]
            index = target.names([f"{label.decode(errors='ignore')}_{digest}"])
            sql = f"CREATE INDEX {index} ON {target.table(name)} ({target.names(columns)})"
            yield Statement(f"the index on {name} ({', '.join(columns)})", sql, name)
