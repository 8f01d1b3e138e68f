"""PostgreSQL's definitions, written out by the server from its catalogue.

Comments, owners, grants, policies and the current values of sequences are never read.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import sqlalchemy

from lookalike.io.database import sql
from lookalike.io.database.definitions.base import Definitions, Statement
from lookalike.io.database.targets import Target

# `own` has the tables and their partitions, and `views` the views that read nothing else.
# `needed` has these, their defaults, checks and indexes, and all that any of them depends on.
COMMON = """
    WITH RECURSIVE listed AS (
        SELECT name, to_regclass(sql)::oid AS oid
        FROM unnest(CAST(:names AS text[]), CAST(:tables AS text[])) given (name, sql)
    ), own AS (
        SELECT name, oid, 0 AS level FROM listed
        UNION SELECT name, relid, level FROM listed, pg_partition_tree(oid)
    ), reads AS (
        SELECT DISTINCT ev_class AS reader, refobjid AS oid, relkind FROM pg_rewrite
        JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid
        JOIN pg_class ON refclassid = 'pg_class'::regclass AND pg_class.oid = refobjid
        WHERE refobjid <> ev_class AND rulename = '_RETURN'
    ), reached (reader, oid, relkind) AS (
        SELECT * FROM reads
        UNION SELECT reached.reader, reads.oid, reads.relkind
        FROM reached JOIN reads ON reads.reader = reached.oid
    ), views AS (
        SELECT reader AS oid FROM reached WHERE relkind IN ('r', 'p', 'f')
        GROUP BY reader HAVING bool_and(oid IN (SELECT oid FROM own))
    ), relations AS (
        SELECT oid FROM own UNION SELECT oid FROM views
    ), needed (classid, objid) AS (
        SELECT 'pg_class'::regclass::oid, oid FROM relations
        UNION SELECT classid, objid FROM pg_depend JOIN relations ON refobjid = oid
        WHERE refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i')
        UNION SELECT refclassid, refobjid FROM needed JOIN pg_depend USING (classid, objid)
        WHERE refclassid <> 'pg_class'::regclass OR classid = 'pg_attrdef'::regclass
    )
"""
BEFORE = """
    SELECT 0, oid, format('CREATE SCHEMA %I', nspname) FROM pg_namespace
    WHERE (tableoid, oid) IN (TABLE needed) AND nspname <> ALL (current_schemas(false))
    UNION ALL SELECT 1, e.oid, format('CREATE EXTENSION %I', extname)
        || CASE WHEN nspname = ANY (current_schemas(false)) THEN ''
            ELSE format(' SCHEMA %I', nspname) END
    FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace
    WHERE (e.tableoid, e.oid) IN (TABLE needed)
    UNION ALL SELECT 2, oid, CASE typtype
        WHEN 'e' THEN format('CREATE TYPE %s AS ENUM (%s)', oid::regtype, (
            SELECT string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder)
            FROM pg_enum WHERE enumtypid = t.oid))
        WHEN 'c' THEN format('CREATE TYPE %s AS (%s)', oid::regtype, (
            SELECT string_agg(
                format('%I %s', attname, format_type(atttypid, atttypmod)), ', ' ORDER BY attnum)
            FROM pg_attribute WHERE attrelid = typrelid AND NOT attisdropped))
        ELSE concat_ws(' ', 'CREATE DOMAIN', oid::regtype, format_type(typbasetype, typtypmod),
            'DEFAULT ' || pg_get_expr(typdefaultbin, 0), CASE WHEN typnotnull THEN 'NOT NULL' END, (
            SELECT string_agg(format('CONSTRAINT %I %s', conname, pg_get_constraintdef(oid)), ' ')
            FROM pg_constraint WHERE contypid = t.oid AND contype = 'c' AND convalidated))
        END
    FROM pg_type t WHERE (tableoid, oid) IN (TABLE needed) AND (
        typtype IN ('e', 'd') OR (SELECT relkind = 'c' FROM pg_class WHERE oid = typrelid))
    UNION ALL SELECT 3, seqrelid, format('CREATE SEQUENCE %s INCREMENT %s MINVALUE %s START %s',
        seqrelid::regclass, seqincrement, seqmin, seqstart)
    FROM pg_sequence WHERE ('pg_class'::regclass, seqrelid) IN (TABLE needed) AND NOT EXISTS (
        SELECT FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = seqrelid AND deptype = 'i')
    ORDER BY 1, 2
"""
TABLES = """
    SELECT name, concat_ws(' ', 'CREATE TABLE', oid::regclass, CASE WHEN level > 0
        THEN format('PARTITION OF %s %s', (
            SELECT inhparent::regclass FROM pg_inherits WHERE inhrelid = oid
        ), pg_get_expr(relpartbound, oid))
        ELSE format('(%s)', (
            SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
                CASE WHEN attnotnull THEN 'NOT NULL' END,
                CASE WHEN attgenerated <> '' THEN format('GENERATED ALWAYS AS (%s) %s',
                    pg_get_expr(adbin, adrelid), CASE attgenerated WHEN 's' THEN 'STORED' END) END,
                (
                    SELECT format('GENERATED %s AS IDENTITY (INCREMENT %s MINVALUE %s START %s)',
                        CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
                        seqincrement, seqmin, seqstart)
                    FROM pg_depend JOIN pg_sequence ON seqrelid = objid
                    WHERE classid = 'pg_class'::regclass AND refclassid = classid
                        AND (refobjid, refobjsubid, deptype) = (attrelid, attnum, 'i')
                )), ', ' ORDER BY attnum)
            FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
            LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = own.oid AND attnum > 0 AND NOT attisdropped))
        END, 'PARTITION BY ' || pg_get_partkeydef(oid))
    FROM own JOIN pg_class USING (oid) ORDER BY level, oid
"""
AFTER = """
    SELECT 0, d.oid, format('the default of %s.%s', adrelid::regclass, attname), format(
        'ALTER TABLE ONLY %s ALTER %I SET DEFAULT %s', adrelid::regclass, attname,
        pg_get_expr(adbin, adrelid)), name
    FROM own JOIN pg_attrdef d ON adrelid = own.oid
    JOIN pg_attribute ON (adrelid, adnum) = (attrelid, attnum) WHERE attgenerated = ''
    UNION ALL SELECT 1, objid, format('the sequence %s', objid::regclass), format(
        'ALTER SEQUENCE %s OWNED BY %s.%I', objid::regclass, attrelid::regclass, attname), name
    FROM own JOIN pg_attribute ON attrelid = own.oid
    JOIN pg_depend ON (refobjid, refobjsubid, deptype) = (attrelid, attnum, 'a')
    JOIN pg_sequence ON classid = 'pg_class'::regclass AND seqrelid = objid
    UNION ALL SELECT CASE contype WHEN 'f' THEN 5 ELSE 2 END, c.oid,
        format('the constraint %s', conname), format('ALTER TABLE %s ADD CONSTRAINT %I %s',
        conrelid::regclass, conname, pg_get_constraintdef(c.oid)), name
    FROM own JOIN pg_constraint c ON conrelid = own.oid
    WHERE contype IN ('p', 'u', 'c', 'x', 'f') AND conparentid = 0 AND (conislocal OR level = 0)
        AND (contype <> 'f' OR confrelid IN (SELECT oid FROM own))
    UNION ALL SELECT 3, oid, format('the view %s', oid::regclass), format(
        'CREATE %s VIEW %s %s AS %s', CASE relkind WHEN 'm' THEN 'MATERIALIZED' END, oid::regclass,
        'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(oid)), NULL
    FROM views JOIN pg_class USING (oid)
    UNION ALL SELECT 4, indexrelid, format('the index %s', indexrelid::regclass),
        regexp_replace(pg_get_indexdef(indexrelid, 0, true), ' ON ONLY ', ' ON '), name
    FROM relations JOIN pg_index ON indrelid = relations.oid LEFT JOIN own USING (oid)
    JOIN pg_class ON pg_class.oid = indexrelid
    WHERE indisvalid AND NOT relispartition AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')
    ORDER BY 1, 2
"""
LEFT_OUT = """
    SELECT format('the trigger %s', tgname) FROM listed JOIN pg_trigger ON tgrelid = listed.oid
    WHERE NOT tgisinternal
    UNION SELECT format('the policy %s', polname) FROM own JOIN pg_policy ON polrelid = own.oid
    UNION SELECT format('the view %s, which reads other tables', reader::regclass)
    FROM reached JOIN own USING (oid) WHERE reader NOT IN (TABLE views)
    UNION SELECT format('the key %s to %s', conname, confrelid::regclass)
    FROM listed JOIN pg_constraint ON conrelid = listed.oid
    WHERE contype = 'f' AND conparentid = 0 AND confrelid NOT IN (SELECT oid FROM own)
    UNION SELECT format('the function %s', p.oid::regproc) FROM pg_proc p
    JOIN pg_namespace n ON n.oid = pronamespace
    WHERE nspname !~ '^pg_|^information_schema$' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid) = (p.tableoid, p.oid) AND deptype <> 'n')
    ORDER BY 1
"""


def definitions(source: Target, names: Collection[str]) -> Definitions:
    """Read the definitions of these tables, of what they are built from, and of their views.

    Names on the search path are left unqualified, so they go to the output's default schema.
    """
    link = source.link
    tables = [sql.quoted(link, source.address(name), ".") for name in names]

    def ask(query: str) -> Sequence[Any]:
        given = {"names": list(names), "tables": tables}
        return link.execute(sqlalchemy.text(COMMON + query), given).all()

    source.run("SET LOCAL jit = off")  # compiling would outlast these queries
    statements = defaultdict(list)
    for name, statement in ask(TABLES):
        statements[name].append(statement)
    return Definitions(
        before=[statement for *_, statement in ask(BEFORE)],
        tables=dict(statements),
        after=[Statement(subject, [text], table) for *_, subject, text, table in ask(AFTER)],
        left_out=[subject for (subject,) in ask(LEFT_OUT)],
    )
