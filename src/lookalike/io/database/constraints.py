"""Reading a table's checks, generated columns and unique indexes from the database's catalogue."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

import sqlglot
from sqlalchemy import Connection, text
from sqlglot import TokenType, exp

from lookalike.io.constraints import SqlConstraint

# What is declared on a partition alone applies within that partition's bounds.
POSTGRES = """
WITH RECURSIVE tree AS (
    SELECT CAST(:table AS regclass) AS id, CAST(NULL AS text) AS bounds, true AS is_leaf
    UNION ALL
    SELECT relid, coalesce(pg_get_partition_constraintdef(relid), 'true'), isleaf
    FROM pg_partition_tree(CAST(:table AS regclass)) WHERE level > 0
), columns AS (
    SELECT * FROM pg_attribute
    WHERE attrelid = CAST(:table AS regclass) AND attnum > 0 AND NOT attisdropped
), types AS (
    SELECT attname, atttypid AS id FROM columns
    UNION ALL
    SELECT attname, typbasetype FROM types JOIN pg_type ON oid = id WHERE typtype = 'd'
)
SELECT CAST(conname AS text) AS name,
    CASE contype WHEN 'c' THEN 'check' ELSE 'exclusion' END AS kind,
    array_remove(ARRAY[pg_get_expr(conbin, conrelid)], NULL) AS terms, bounds AS "where",
    CAST(NULL AS text) AS "column", convalidated AS is_validated, true AS nulls_differ
FROM pg_constraint JOIN tree ON conrelid = id
WHERE contype IN ('c', 'x') AND (conislocal OR bounds IS NULL)
UNION ALL
SELECT conname, 'check', ARRAY[pg_get_expr(conbin, 0)], NULL, attname, convalidated, true
FROM pg_constraint JOIN types ON contypid = id WHERE contype = 'c'
UNION ALL
SELECT 'partitions', 'bounds', ARRAY[string_agg('(' || bounds || ')', ' OR ' ORDER BY id)],
    NULL, NULL, true, true
FROM tree WHERE is_leaf AND bounds IS NOT NULL HAVING count(*) > 0
UNION ALL
SELECT attname, 'generated', ARRAY[pg_get_expr(adbin, adrelid)], NULL, NULL, true, true
FROM columns JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum WHERE attgenerated <> ''
UNION ALL
SELECT relname, 'unique',
    ARRAY(
        SELECT format(
            CASE typname WHEN 'citext' THEN 'lower(%s)' WHEN 'bpchar' THEN 'trim(%s)' ELSE '%s' END,
            pg_get_indexdef(indexrelid, attnum, false)
        )
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = indexrelid AND attnum <= indnkeyatts ORDER BY attnum
    ),
    nullif(concat_ws(' AND ', bounds, pg_get_expr(indpred, indrelid)), ''), NULL, indisvalid,
    pg_get_indexdef(indexrelid) NOT LIKE '% NULLS NOT DISTINCT%'
FROM pg_index JOIN tree ON indrelid = id JOIN pg_class ON pg_class.oid = indexrelid
WHERE indisunique AND NOT relispartition
ORDER BY 2, 1, 5
"""
SQLITE_INDEXES = """
SELECT list.name, sql, keys.name, coll FROM pragma_index_list(:name) AS list
JOIN pragma_index_xinfo(list.name) AS keys LEFT JOIN sqlite_master ON sqlite_master.name = list.name
WHERE list."unique" AND keys.key ORDER BY list.name, seqno
"""
MYSQL_INDEXES = """
SELECT index_name, column_name, sub_part, collation_name
FROM information_schema.statistics JOIN information_schema.columns
    USING (table_schema, table_name, column_name)
WHERE table_schema = coalesce(:schema, database()) AND table_name = :name AND NOT non_unique
ORDER BY index_name, seq_in_index
"""
DUCKDB_TABLE = (
    "database_name = current_database() AND table_name = :name "
    "AND schema_name = coalesce(:schema, current_schema())"
)


def read_constraints(link: Connection, schema: str | None, name: str) -> list[SqlConstraint]:
    """List the constraints of a table. A database of an unknown make has none."""
    dialect = "mysql" if link.dialect.name in ("mysql", "mariadb") else "postgres"
    table = ".".join(_quoted(own, dialect) for own in (schema, name) if own)

    def rows(query: str) -> list[Any]:
        return list(link.execute(text(query), {"schema": schema, "name": name, "table": table}))

    match link.dialect.name:
        case "postgresql":
            return [SqlConstraint(dialect="postgres", **row._mapping) for row in rows(POSTGRES)]
        case "sqlite":
            ((sql,),) = rows("SELECT sql FROM sqlite_master WHERE name = :name AND type = 'table'")
            return [*_in_table(sql, "sqlite"), *_sqlite_indexes(rows(SQLITE_INDEXES))]
        case "mysql" | "mariadb":
            query, verbatim = f"SHOW CREATE TABLE {table}", {"no_parameters": True}
            sql = link.exec_driver_sql(query, execution_options=verbatim).one()[1]
            return [*_in_table(sql, "mysql"), *_mysql_indexes(rows(MYSQL_INDEXES))]
        case "duckdb":
            ((sql,),) = rows(f"SELECT sql FROM duckdb_tables() WHERE {DUCKDB_TABLE}")
            query = (
                f"SELECT index_name, sql FROM duckdb_indexes() WHERE {DUCKDB_TABLE} AND is_unique"
            )
            return [
                *_in_table(sql, "duckdb"),
                *(_index(row[0], row[1], "duckdb") for row in rows(query)),
            ]
    return []


class _Piece(NamedTuple):
    """A token, or all that stands between a pair of brackets."""

    sql: str
    text: str  # without its quotes or brackets
    start: int


def _pieces(sql: str, dialect: str) -> list[_Piece]:
    """Split a statement at its outermost level.

    Whole statements are not parsed, since one unusual type would hide all of a table's checks.
    """
    pieces, opened = [], []
    for token in sqlglot.tokenize(sql, dialect):
        start, text = token.start, token.text
        if token.token_type == TokenType.L_PAREN:
            opened.append(start)
        elif token.token_type == TokenType.R_PAREN:
            start = opened.pop()
            text = sql[start + 1 : token.end]
        if not opened:
            pieces.append(_Piece(sql[start : token.end + 1], text, start))
    return pieces


def _listed(sql: str, dialect: str) -> list[list[_Piece]]:
    """Split the first bracketed list of a statement at its commas."""
    inner = next((piece.text for piece in _pieces(sql, dialect) if piece.sql[0] == "("), "")
    # After the leading comma, a first word such as REPLACE is not taken for a statement.
    runs = groupby(_pieces(f",{inner}", dialect), key=lambda piece: piece.sql == ",")
    return [list(run) for is_comma, run in runs if not is_comma]


def _in_table(sql: str, dialect: str) -> Iterator[SqlConstraint]:
    """Find the checks and generated columns in `CREATE TABLE`."""
    for pieces in _listed(sql, dialect):
        words, column = [piece.sql.upper() for piece in pieces], pieces[0].text
        for at in (at for at in range(1, len(words)) if words[at][0] == "("):
            body = pieces[at].text.strip()
            if words[at - 1] == "CHECK":
                is_named = at > 2 and words[at - 3] == "CONSTRAINT"
                name = pieces[at - 2].text if is_named else body
                yield SqlConstraint(name=name, kind="check", dialect=dialect, terms=[body])
            elif words[at - 1] == "AS":
                yield SqlConstraint(name=column, kind="generated", dialect=dialect, terms=[body])


def _index(name: str, sql: str, dialect: str) -> SqlConstraint:
    """Read `CREATE UNIQUE INDEX`."""
    terms = [
        " ".join(piece.sql for piece in pieces if piece.sql.upper() not in ("ASC", "DESC"))
        for pieces in _listed(sql, dialect)
    ]
    starts = (piece.start for piece in _pieces(sql, dialect) if piece.sql.upper() == "WHERE")
    where = next((sql[start + len("WHERE") :] for start in starts), None)
    return SqlConstraint(name=name, kind="unique", dialect=dialect, terms=terms, where=where)


def _sqlite_indexes(rows: list[Any]) -> Iterator[SqlConstraint]:
    """Read the indexes. One that `CREATE TABLE` made has no statement, and only columns."""
    for (name, sql), group in groupby(rows, key=lambda row: tuple(row[:2])):
        keys = list(group)
        index = SqlConstraint(name=name, kind="unique", dialect="sqlite", terms=[])
        index = _index(name, sql, "sqlite") if sql else index
        terms = [
            f"lower({term})" if collation.upper() == "NOCASE" else term
            for at, (*_, column, collation) in enumerate(keys)
            for term in [_quoted(column, "sqlite") if column else index.terms[at]]
        ]
        yield index.model_copy(update={"terms": terms})


def _mysql_indexes(rows: list[Any]) -> Iterator[SqlConstraint]:
    """Read the indexes, which may cover only a text's start, and ignore its case and padding."""
    for name, keys in groupby(rows, key=lambda row: row[0]):
        terms = []
        for _, column, length, collation in keys:
            term = _quoted(column, "mysql")
            term = f"left({term}, {length})" if length else term
            term = f"trim({term})" if collation and "nopad" not in collation else term
            terms.append(f"lower({term})" if str(collation).endswith("_ci") else term)
        yield SqlConstraint(name=name, kind="unique", dialect="mysql", terms=terms)


def _quoted(name: str, dialect: str) -> str:
    return exp.to_identifier(name, quoted=True).sql(dialect)
