"""Under --epsilon, one more row changes neither how any other is read nor the layout."""

import csv
import json
import os
import sqlite3
import uuid
from contextlib import closing
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import psycopg
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import lookalike as ll
from lookalike.cli.app import app
from lookalike.data import Source
from lookalike.private import Budget
from lookalike.private.reader import check_declared, typed_rows

SERVER = os.environ.get("LOOKALIKE_TEST_POSTGRES")
CATEGORY, NUMBER, TIME = ({"kind": kind} for kind in ("category", "number", "time"))
CLOCK = {"format": "%H:%M"}
# Each drawn value stands in every column but `row`, so that it is read under every kind.
COLUMNS = {"row": NUMBER, "c": CATEGORY, "n": NUMBER, "t": TIME, "clock": CLOCK}
COLUMNS |= {"dmy": {"format": "%d/%m/%y"}}
TOKYO = ZoneInfo("Asia/Tokyo")
EPOCH, THREE = datetime(1970, 1, 1, tzinfo=UTC), datetime(2024, 1, 2, 3)


def read(data, columns, table=None, **schema):
    """The layout and the typed rows, by the way that a private fit takes."""
    table = "t" if isinstance(data, os.PathLike) and data.suffix == ".db" else table
    real = Source(data, {"columns": columns, **schema}, tables=table).open(Budget(1), None)
    check_declared(real.schema, real.table)
    return real.table.layout.model_dump_json(), typed_rows(real.table, real.schema)[:, 1:]


def as_csv(folder, names, rows, separator=",", name="t.csv"):
    with (folder / name).open("w", encoding="utf-8", errors="surrogatepass", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([names, *rows])
    return folder / name


def as_tsv(folder, names, rows):
    return as_csv(folder, names, rows, "\t", "t.tsv")


def as_json_lines(folder, names, rows):
    """A row whose first value is negative has its keys in another order, and one key more."""
    records = [dict(zip(names, row, strict=True)) for row in rows]
    records = [dict(reversed(r.items()), more=1) if r[names[0]] < 0 else r for r in records]
    (folder / "t.jsonl").write_text("".join(json.dumps(r, default=str) + "\n" for r in records))
    return folder / "t.jsonl"


def as_workbook(folder, names, rows):
    formats = {date: "yyyy-mm-dd", datetime: "d/m/yy h:mm", time: "h:mm", timedelta: "[h]:mm"}
    with xlsxwriter.Workbook(folder / "t.xlsx", {"nan_inf_to_errors": True}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([names, *rows]):
            for place, value in enumerate(row):
                style = book.add_format({"num_format": formats.get(type(value), "General")})
                put = sheet.write_string if isinstance(value, str) else sheet.write
                put(index, place, value, style)
    return folder / "t.xlsx"


def as_sqlite(folder, names, rows):
    """A bytearray is stored as text, whether or not it is valid UTF-8."""
    (folder / "t.db").unlink(missing_ok=True)
    with closing(sqlite3.connect(folder / "t.db")) as link, link:
        link.execute("PRAGMA synchronous = OFF")
        link.execute(f"CREATE TABLE t ({', '.join(names)})")
        for row in rows:
            marks = ("CAST(? AS TEXT)" if isinstance(v, bytearray) else "?" for v in row)
            link.execute(f"INSERT INTO t VALUES ({', '.join(marks)})", row)
    return folder / "t.db"


def as_pandas(folder, names, rows):
    columns = zip(*rows, strict=True)
    return pd.DataFrame(
        {n: pd.Series(c, dtype=object) for n, c in zip(names, columns, strict=True)}
    )


def as_parquet(folder, frame):
    frame.write_parquet(folder / "t.parquet")
    return folder / "t.parquet"


WORDS = ["1", "1.0", "2,5", "$1,200", "TRUE", "NA", "9:30", "01/02/55", "2024-03-01", "Total", "c"]
WORDS += ["2024-03-01T10:00:00+09:00", "23:59:60", "\u0662024-03-01", "1e999", '"', "a\nb", ";;|\t"]
TEXTS = st.sampled_from(WORDS) | st.text(max_size=6)
PLAIN = [st.none(), TEXTS, st.booleans(), st.integers(-(2**63), 2**63 - 1), st.floats()]
TIMES = [st.dates(), st.datetimes(), st.times(), st.timedeltas(timedelta(0), timedelta(9))]
ODD = st.sampled_from(["x" * 200_000, "\ud800", "\0", 10**40, [1], {"a": 1}])
ZONED = st.datetimes(timezones=st.sampled_from([UTC, TOKYO]))
OBJECTS = st.sampled_from(
    [pd.NA, pd.NaT, Decimal("sNaN"), np.arange(2), np.datetime64("30000"), uuid.UUID(int=1), 1j]
)
LOOSE = {
    as_csv: [*PLAIN, *TIMES, ODD],
    as_tsv: [*PLAIN, *TIMES, ODD],
    as_json_lines: [*PLAIN, *TIMES, ODD],
    as_workbook: [*PLAIN, *TIMES],
    as_sqlite: [*PLAIN, st.binary(), st.binary().map(bytearray), st.just("x" * 200_000)],
    as_pandas: [*PLAIN, *TIMES, ODD, ZONED, OBJECTS, st.decimals(), st.binary()],
}


def whole(bits):
    """Any value that a column's storage can hold, which may be no valid time."""
    return st.integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) | st.integers(0, 20_000)


TYPED = [
    (pl.String, pl.String, TEXTS | st.just("x" * 200_000)),
    (pl.String, pl.Categorical, TEXTS),
    (pl.Boolean, pl.Boolean, st.booleans()),
    (pl.Float64, pl.Float64, st.floats()),
    (pl.Float64, pl.Float32, st.floats(width=32)),
    (pl.Int64, pl.Int64, whole(64)),
    (pl.Int128, pl.Decimal(38, 0), whole(100)),
    (pl.Int32, pl.Date, whole(32)),
    (pl.Int64, pl.Time, st.integers(0, 86_399 * 10**9)),
    (pl.Int64, pl.Duration("ms"), whole(64)),
    (pl.Int64, pl.Datetime("ms"), whole(64)),
    (pl.Int64, pl.Datetime("us", "Asia/Tokyo"), whole(64)),
    (pl.Int64, pl.Datetime("ns", "America/Lima"), whole(64)),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("neighbours")


def check_neighbours(make, values, extra, place):
    """`make` builds a table from numbered values. The extra row has the number -1."""
    rows = list(enumerate(values))
    layout, before = read(make(rows), COLUMNS)
    layout_after, after = read(make([*rows[:place], (-1, extra), *rows[place:]]), COLUMNS)
    assert layout_after == layout
    assert after.filter(pl.col("row") != -1).equals(before)
    assert (before.height, after.height) == (len(rows), len(rows) + 1)


@pytest.mark.parametrize("write", LOOSE)
@settings(max_examples=25)
@given(data=st.data(), place=st.integers(0, 3))
def test_any_row_may_be_added_where_each_cell_has_its_own_type(write, folder, data, place):
    def make(rows):
        return write(folder, list(COLUMNS), [[row] + [value] * 5 for row, value in rows])

    alike = data.draw(st.sampled_from(LOOSE[write]))
    values = data.draw(st.lists(alike, min_size=1, max_size=3))
    check_neighbours(make, values, data.draw(st.one_of(LOOSE[write])), place)


@pytest.mark.parametrize(
    "convert",
    [
        lambda folder, frame: frame,
        lambda folder, frame: frame.to_arrow(),
        lambda folder, frame: frame.to_pandas(use_pyarrow_extension_array=True),
        as_parquet,
    ],
    ids=["polars", "arrow", "pandas", "parquet"],
)
@settings(max_examples=30)
@given(data=st.data(), typed=st.sampled_from(TYPED), place=st.integers(0, 3))
def test_any_row_may_be_added_where_each_column_has_a_type(convert, folder, data, typed, place):
    stored, dtype, cells = typed

    def make(rows):
        numbers, values = zip(*rows, strict=True)
        column = pl.Series(values, dtype=stored).cast(dtype)
        return convert(folder, pl.DataFrame(dict.fromkeys(COLUMNS, column) | {"row": numbers}))

    values = data.draw(st.lists(cells | st.none(), min_size=1, max_size=3))
    check_neighbours(make, values, data.draw(cells | st.none()), place)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
@settings(max_examples=40)
@given(
    junk=st.lists(st.sampled_from([bytes([byte]) for byte in b'",; x{[\0\xff\xe2'])),
    place=st.integers(0, 3),
)
def test_a_broken_line_costs_only_itself(name, folder, junk, place):
    header, lines = {
        "t.csv": ([b"row,c"], [b"0,a", b'1,"b,\n""c"""', b'2,""']),
        "t.jsonl": ([], [b'{"row": %d, "c": "a"}' % row for row in range(3)]),
    }[name]
    readings = []
    for own in (lines, [*lines[:place], b"".join(junk), *lines[place:]]):
        (folder / name).write_bytes(b"\n".join([*header, *own]))
        readings.append(read(folder / name, {"row": NUMBER, "c": CATEGORY}))
    (layout, before), (layout_after, after) = readings
    assert (layout_after, before.height) == (layout, 3)
    assert after.drop_nulls("row").equals(before)
    assert after.height <= 4


@pytest.mark.parametrize(
    ("write", "kind", "usual", "odd", "expected"),
    [
        (as_workbook, CLOCK, time(9, 30), "unknown", [None, 34_200]),
        (as_workbook, CATEGORY, THREE.date(), THREE, ["2024-01-02 03:00:00", "2024-01-02"]),
        (as_workbook, CATEGORY, True, 1, ["1", "true"]),
        (as_workbook, CATEGORY, "a\rb", float("nan"), [None, "a\rb"]),
        (as_pandas, TIME, EPOCH, EPOCH.astimezone(TOKYO), [32_400, 0]),
        (as_pandas, CATEGORY, np.float32(0.1), "\ud800", ["?", "0.1"]),
        (as_pandas, NUMBER, timedelta(minutes=1), [1], [None, 60]),
        (as_json_lines, CATEGORY, 10**17 + 1, 0.5, ["0.5", "100000000000000001"]),
        (as_json_lines, NUMBER, 7, 10**40, [1e15, 7]),
        (as_json_lines, CATEGORY, "a", "\ud800", ["?", "a"]),
        (as_csv, CATEGORY, 'a "b",\nc', "x" * 100_001, [None, 'a "b",\nc']),
        (as_csv, NUMBER, "$1,200", "2,5", [2.5, 1200]),
        (as_sqlite, CATEGORY, 10**17 + 1, 0.5, ["0.5", "100000000000000001"]),
        (as_sqlite, CATEGORY, "a", b"\xff", [None, "a"]),
        (as_sqlite, CATEGORY, "a", bytearray(b"b\xff"), ["b\N{REPLACEMENT CHARACTER}", "a"]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_an_odd_cell_and_a_usual_one_read_as_themselves(write, kind, usual, odd, expected, folder):
    data = write(folder, ["row", "x"], [[-1, odd], *[[0, usual]] * 8])
    rows = read(data, {"row": NUMBER, "x": kind})[1]
    assert (rows.columns, rows["x"].to_list()) == (["row", "x"], expected + expected[1:] * 7)


@pytest.mark.parametrize(
    ("usual", "odd", "text"),
    [
        (3, 0.5, "3"),
        (10**16, None, "10000000000000000"),
        (True, "x", "true"),
        (datetime(2024, 1, 2), "x", "2024-01-02"),
        (
            datetime(2024, 1, 2, 3, tzinfo=TOKYO),
            datetime(2024, 1, 2, tzinfo=UTC),
            "2024-01-02 03:00:00",
        ),
        (pd.Timedelta(seconds=90), pd.Timedelta(nanoseconds=1), "90"),
    ],
)
@pytest.mark.parametrize("dtype", [None, "category"])
def test_a_value_reads_the_same_in_any_dtype_that_pandas_infers(usual, odd, text, dtype):
    for values in ([usual], [usual, odd]):
        frame = pd.DataFrame({"x": pd.Series(values, dtype=dtype)})
        assert read(frame, {"x": CATEGORY})[1]["x"][0] == text


def test_a_missing_value_among_categories_rounds_no_long_integer():
    column = pd.Categorical.from_codes([0, -1], [10**17 + 1])
    assert read(pd.DataFrame({"x": column}), {"x": CATEGORY})[1].rows() == [
        ("100000000000000001",),
        (None,),
    ]


def test_an_arrow_time_that_overflows_in_polars_raises_no_error():
    seconds = pa.array([60, 2**62], pa.int64())
    table = pa.table(
        {"t": seconds.cast(pa.timestamp("s")), "d": seconds.cast(pa.date64(), safe=False)}
    )
    assert read(table, {"t": TIME, "d": TIME})[1]["t"][0] == 60


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_header_alone_settles_the_form_of_a_text_file(encoding, saved):
    text = (
        'Report, 2024\r\n\r\n"c"; n;\r\nZoë;1,5;x\r\nc;n;\r\n;;\r\nTotal;9;\r\na,b,c\r\n"Big" Al;2;'
    )
    layout, rows = read(saved(text.encode(encoding)), {"n": NUMBER, "c": CATEGORY})
    assert rows.rows() == [("Zoë", 1.5), ('"Big" Al', 2)]
    assert [json.loads(layout)[field] for field in ("separator", "newline")] == [";", "\r\n"]


def test_a_lone_column_and_one_without_a_name(saved):
    assert read(saved("n\n1,5\n2\n"), {"n": NUMBER})[1].rows() == [(1.5,), (2,)]
    assert read(saved(",n\n0,7\n"), {"column_0": NUMBER, "n": NUMBER})[1].rows() == [(0, 7)]


def test_a_table_is_found_among_notes_and_beside_stray_cells(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["Notes", "c", "n"])
        sheet = book.add_worksheet()
        for index, row in enumerate([["Title"], [None, "c", "n"], ["stray", "a", 1, "stray"]]):
            sheet.write_row(2 * index, 0, row)
    assert read(tmp_path / "t.xlsx", {"c": CATEGORY, "n": NUMBER})[1].rows() == [("a", 1)]


@pytest.mark.parametrize("inner", ["", "year=2024"])
def test_the_files_of_a_folder_are_read_cell_by_cell(inner, tmp_path):
    (place := tmp_path / inner).mkdir(exist_ok=True)
    as_csv(place, ["c", "n"], [["a", 1]], name="1.csv")
    as_csv(place, ["n", "c"], [[2, "x" * 100_001]], name="2.csv")
    columns = {"c": CATEGORY, "n": NUMBER} | ({"year": NUMBER} if inner else {})
    expected = [row[: len(columns)] for row in [("a", 1, 2024), (None, 2, 2024)]]
    assert read(tmp_path, columns)[1].rows() == expected
    assert read(place / "*.csv", {"c": CATEGORY, "n": NUMBER})[1].rows() == [("a", 1), (None, 2)]


def test_sdv_metadata_of_several_tables_is_matched_by_the_header(saved):
    tables = {n: {"columns": {c: {"sdtype": "numerical"} for c in n}} for n in ("ab", "cd")}
    real = Source(saved("c;d\n1;2\n"), {"tables": tables}).open(Budget(1), None)
    assert list(real.schema.columns) == ["c", "d"]


@pytest.mark.parametrize(
    ("content", "name", "schema", "message"),
    [
        ("secret,1\nsecret,2\n", "t.csv", {"columns": COLUMNS}, "No header has the schema's"),
        ("secret,1\nsecret,2\n", "t.csv", None, "kind of each column.*--template"),
        ('{"secret": 1}', "t.jsonl", None, "kind of each column.*--template"),
        ("row,c,n,t,clock,dmy,more\nsecret", "t.csv", {"columns": COLUMNS}, "kind of 'more'"),
        ("row,c,n,t,clock,dmyy\nsecret", "t.csv", {"columns": COLUMNS}, "Did you mean 'dmyy'"),
        ("secret", "t.xlsx", {"columns": COLUMNS}, "not an xlsx workbook"),
    ],
)
def test_a_refusal_quotes_no_cell(content, name, schema, message, saved):
    with pytest.raises(ll.LookalikeError, match=message) as caught:
        ll.fit(saved(content, name), schema=schema, epsilon=1)
    assert "secret" not in str(caught.value)


@given(people=st.lists(st.sampled_from(["a", "b", " a", "", " ", None]), max_size=9))
@settings(max_examples=25)
def test_each_person_keeps_their_first_rows_and_a_blank_person_none(people):
    frame = pl.DataFrame({"p": pl.Series(people, dtype=pl.String)}).with_row_index("row")
    columns = {"p": {"kind": "identifier"}, "row": NUMBER}
    rows = read(frame, columns, person="p", rows_per_person=2)[1]["row"]
    own = ([i for i, p in enumerate(people) if (p or "").strip() == who] for who in "ab")
    assert rows.to_list() == sorted(row for numbers in own for row in numbers[:2])


@pytest.mark.skipif(not SERVER, reason="needs a PostgreSQL server: set LOOKALIKE_TEST_POSTGRES")
def test_postgresql_times_beyond_pythons_range_are_missing():
    name = f"t{uuid.uuid4().hex}"
    url = f"{SERVER.rpartition('/')[0]}/{name}"
    with psycopg.connect(SERVER, autocommit=True) as server:
        server.execute(f"CREATE DATABASE {name}")
        try:
            with psycopg.connect(url) as link:
                link.execute(
                    """CREATE TABLE t (d date, z timestamptz, c time, i interval, n numeric(4, 2));
                    INSERT INTO t VALUES
                    ('1970-01-02', '1970-01-01 10:00+09', '00:01', '1 hour', 1.5),
                    ('infinity', '20000-01-01', '24:00', '100000000 years', 'NaN')"""
                )
            columns = {"d": TIME, "z": TIME, "c": CLOCK, "i": NUMBER, "n": CATEGORY}
            rows = read(url, columns, table="t")[1].rows()
        finally:
            server.execute(f"DROP DATABASE {name}")
    assert rows == [(86_400, 3_600, 60, 3_600, "1.5"), (None, None, None, 1e15, None)]


def test_a_report_reads_typed_cells_as_an_ordinary_fit_does(tmp_path):
    rows = [[date(2024, 1, 1 + row % 28), row % 3 == 0] for row in range(300)]
    data, schema = as_workbook(tmp_path, ["seen", "ill"], rows), tmp_path / "schema.yaml"
    schema.write_text('columns: {seen: {format: "%d/%m/%Y"}, ill: {kind: category}}')
    out, report = tmp_path / "out.parquet", tmp_path / "report.json"
    options = [
        "-o",
        out,
        "--schema",
        schema,
        "--epsilon",
        50,
        "--method",
        "mst",
        "--report",
        report,
    ]
    result = CliRunner().invoke(app, list(map(str, ["synth", data, *options])))
    assert result.exit_code == 0, result.output
    assert "outside the guarantee" in report.read_text("utf-8")
    assert set(pl.read_parquet(out)["ill"]) == {"true", "false"}
