"""Random input gives a result or a `LookalikeError`, and never a traceback.

LOOKALIKE_FUZZ_CASES sets the number of tables, and each parser gets five times as many inputs.
A failure names its seed, and LOOKALIKE_FUZZ_SEED starts from that seed.
"""

import json
import os
import sys
import zoneinfo
from contextlib import suppress
from decimal import Decimal
from functools import cache
from random import Random
from typing import get_args

import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
import yaml

import lookalike as ll
from lookalike import io
from lookalike.data import Source
from lookalike.evaluation.analysis.formula import Formula
from lookalike.io.times import FORMATS as TIME_FORMATS
from lookalike.io.times import YEARS
from lookalike.rules.language.functions import FUNCTIONS
from lookalike.schema.model import Column, Detail, Kind

CASES = int(os.environ.get("LOOKALIKE_FUZZ_CASES", "6"))
FIRST_SEED = int(os.environ.get("LOOKALIKE_FUZZ_SEED", "0"))
METHODS = [
    *[ll.Autoregressive(width=8, epochs=0.2)] * 3,
    "copula",
    ll.DistVAE(steps=2),
    ll.TVAE(steps=2),
]
LARGEST = sys.float_info.max
DAY = 86_400
TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
OFFSETS = ["+05:30", "-03:30", "+05:45", "+01:00", "-12:00", "+00:00", "+00:01"]
HEADERS = [
    *("age", "id", "name", "email", "date", "sex", "value", "rows", "count", "index", "literal"),
    *("", " ", "a b", "a.b", "a,b", 'a"b', "a'b", "a`b", "a\nb", "*", "^a", "0", "1.5", "if"),
    *(
        "null",
        "=1+1",
        "<b>",
        "{x}",
        "[x]",
        "%s",
        "a: b",
        "#",
        "\\",
        "나이",
        "Łódź",
        "😀",
        "x" * 300,
    ),
]
WORDS = [
    "a",
    "b",
    "B",
    " b",
    "NA",
    "",
    " ",
    "true",
    "0",
    "007",
    "é",
    "나",
    "=A1",
    'q"',
    "x,y",
    "x\ny",
]


def with_extremes(random, values, extremes):
    """Put extreme values in no cell, one cell, some cells or all of them."""
    values, extremes = list(values), random.sample(extremes, random.randint(1, len(extremes)))
    count = random.choice([0, 0, 1, len(values) // 3, len(values)])
    for row in random.sample(range(len(values)), count):
        values[row] = random.choice(extremes)
    return values


def integers(random, rows):
    bits, is_signed = random.choice([8, 16, 32, 64, 64]), random.random() < 0.7
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if is_signed else (0, 2**bits - 1)
    top = random.choice([1, 9, 100, high])
    values = (random.randint(0, top) for _ in range(rows))
    type_ = f"{'' if is_signed else 'u'}int{bits}"
    return pa.array(with_extremes(random, values, [low, high, high - 1, 0]), type_)


def floats(random, rows):
    scale, digits = (
        10.0 ** random.choice([0, 0, 2, -9, 15, 37, 160, 307, -300]),
        random.randint(0, 17),
    )
    values = (round(random.gauss(1, 1), digits) * scale for _ in range(rows))
    extremes = [1e300, -1e300, LARGEST, -LARGEST, 3.4e38, 5e-324, -0.0, float("inf"), float("nan")]
    type_ = random.choice(["float64", "float64", "float32", "float16"])
    return pa.array(with_extremes(random, values, extremes)).cast(type_)


def decimals(random, rows):
    precision, scale = random.choice([(4, 2), (10, 0), (18, 6), (38, 0), (38, 20)])
    largest = 10**precision - 1
    units = with_extremes(random, random.choices(range(9_999), k=rows), [largest, -largest])
    return pa.array([Decimal(f"{own}e-{scale}") for own in units], pa.decimal128(precision, scale))


def booleans(random, rows):
    return pa.array([random.random() < 0.3 for _ in range(rows)])


def dates(random, rows):
    days = random.choices(range(15_000, 15_000 + random.choice([3, 4_000])), k=rows)
    return pa.array(with_extremes(random, days, [-719_162, 2_932_896, -25_600, 0]), pa.date32())


def timestamps(random, rows):
    unit, anywhere = (
        random.choice(list(TICKS)),
        random.choice(sorted(zoneinfo.available_timezones())),
    )
    zone = random.choice([None, "UTC", anywhere, random.choice(OFFSETS)])
    ticks = (
        random.randrange(15_000 * DAY * TICKS[unit], 16_000 * DAY * TICKS[unit])
        for _ in range(rows)
    )
    days = [-106_750, 106_750] if unit == "ns" else [-719_161, 2_932_895]
    extremes = [0, *(day * DAY * TICKS[unit] for day in days)]
    return pa.array(with_extremes(random, ticks, extremes), pa.timestamp(unit, zone))


def clock_times(random, rows):
    ticks = (random.randrange(DAY) * 10**6 for _ in range(rows))
    return pa.array(with_extremes(random, ticks, [0, DAY * 10**6 - 1]), pa.time64("us"))


def durations(random, rows):
    ticks = with_extremes(random, random.choices(range(10**7), k=rows), [0, -(10**15), 2**62])
    return pa.array(ticks, pa.duration(random.choice(["ms", "us", "ns"])))


def categories(random, rows):
    levels = pa.array(random.choices(random.sample(WORDS, random.randint(1, 6)), k=rows))
    return levels.dictionary_encode() if random.random() < 0.3 else levels


def texts(random, rows):
    form = random.choice(["P{:05}", "u{}@x.org", "+44 20 {}", "Some words, {} of them.", "{:x}-é"])
    return pa.array([form.format(random.randrange(10**5)) for _ in range(rows)])


def written_numbers(random, rows):
    form = random.choice(
        ["{:,.2f}", "${:.0f}", "({:.1f})", "{:.1f}%", "{:g} kg", "{:e}", "{:08.3f}"]
    )
    cells = (form.format(random.lognormvariate(3, 3)) for _ in range(rows))
    odd = [
        "NA",
        "-",
        "1e999",
        "1e300",
        "9" * 30,
        "1.234,5",
        "-0",
        "\N{MINUS SIGN}3",
        "٣",
        ".",
        "1e",
    ]
    return pa.array(with_extremes(random, cells, odd))


def written_times(random, rows):
    seconds = pl.Series(random.choices(range(2 * 10**9), k=rows))
    form = random.choice(TIME_FORMATS) + random.choice(["", "", "Z", *OFFSETS[:2]])
    cells = pl.from_epoch(seconds).dt.to_string(form)
    odd = ["9999-12-31", "0000-00-00", "31/02/2020", "24:00", "23:59:60", "2020-01-01 10:00+99:99"]
    return pa.array(with_extremes(random, cells, odd))


def json_value(random, depth=3):
    single = [None, True, random.randrange(9), random.gauss(0, 1), 10**30, *random.sample(WORDS, 2)]
    kind = random.choice([list, dict, dict, None]) if depth else None
    if kind is list:
        return [json_value(random, depth - 1) for _ in range(random.randrange(4))]
    keys = random.sample(["a", "type", "length", "", "a.a", "id"], random.randrange(4))
    return {key: json_value(random, depth - 1) for key in keys} if kind else random.choice(single)


def written_objects(random, rows):
    write, usual = random.choice([json.dumps, repr]), [json_value(random) for _ in range(3)]
    values = ({"n": random.randrange(50), "v": random.choice(usual)} for _ in range(rows))
    odd = [
        "{",
        "[]",
        "null",
        "NA",
        '{"n": NaN}',
        '{"\\ud800": "\\ud800"}',
        write([json_value(random)]),
    ]
    return pa.array(with_extremes(random, map(write, values), odd))


def nested(random, rows):
    inner = random.choice([integers, floats, decimals, booleans, dates, timestamps, texts])
    values = inner(random, 3 * rows)
    if random.random() < 0.5:
        return pa.StructArray.from_arrays([values[:rows], texts(random, rows)], ["a", "b c"])
    return pa.ListArray.from_arrays(sorted(random.choices(range(3 * rows), k=rows + 1)), values)


def numbers_with_parts(random, rows):
    forms = [
        "{}",
        "{}",
        "<{}",
        "{} mg",
        "{}.5 g",
        "{}/{}",
        "-{},5",
        "{}:{:02}:00",
        "{}h {}m",
        "low",
    ]
    forms = random.sample(forms, random.randint(1, 3))
    cells = (random.choice(forms).format(*random.sample(range(60), 2)) for _ in range(rows))
    return pa.array(
        with_extremes(random, cells, ["998", "-9", "#", "<", "1e400 g", "9" * 30 + " g"])
    )


# Each takes a source of randomness and a number of rows, and returns an Arrow array.
COLUMNS = [
    integers,
    floats,
    floats,
    decimals,
    booleans,
    dates,
    timestamps,
    timestamps,
    clock_times,
    durations,
    categories,
    texts,
    written_numbers,
    written_times,
    written_objects,
    nested,
    numbers_with_parts,
]


def random_table(random, makers=COLUMNS):
    """Make a small Arrow table, in which a column may be constant, have gaps or be empty."""
    rows, columns = random.choice([5, 12, 40, 90, 250]), {}
    for name in random.sample(HEADERS, random.randint(1, 5)):
        missing, is_constant = random.choice([0, 0, 0, 0, 0.1, 0.5, 1]), random.random() < 0.1
        picks = [
            None if random.random() < missing else row * (not is_constant) for row in range(rows)
        ]
        columns[name] = random.choice(makers)(random, rows).take(pa.array(picks, pa.int64()))
    return pa.table(columns)


def synth(random, folder):
    """A sample has the input's dtypes, reads back as the same kinds, and can be evaluated."""
    data = table = random_table(random)
    if (form := random.choice(["arrow", "pandas", "parquet", "text"])) == "pandas":
        data = table.to_pandas()
    elif form == "parquet":
        pyarrow.parquet.write_table(table, data := folder / "real.parquet")
    elif form == "text":
        io.write(io.read(table), data := folder / f"real{random.choice(['.csv', '.jsonl'])}")
    model = ll.fit(data, random.choice(METHODS), seed=0)
    sample = model.sample(60, seed=0)
    if form == "arrow":
        assert sample.schema == table.schema
    elif form == "pandas":
        assert list(map(str, sample.dtypes)) == list(map(str, data.dtypes))
    model.write(
        folder / f"other{random.choice(['.csv', '.jsonl', '.xlsx', '.db'])}", 9, replace=True
    )
    model.write(out := folder / f"out{data.suffix if form == 'text' else '.parquet'}", 60, seed=0)
    model.save(folder / "model.lookalike")
    try:
        ll.load(folder / "model.lookalike")
        assert_same_kinds(Source(data).load().only, out, ll.inspect(data))
    except ll.LookalikeError as error:
        raise AssertionError("The output cannot be read back.") from error
    ll.evaluate(data, out).to_json()


def assert_same_kinds(real, out, schema):
    """Numbers and times read back as such when they are read with the real table's schema."""
    formats = {
        name: column.model_dump(include={"format", "decimal_mark"}, exclude_none=True)
        for name, column in schema.columns.items()
    }
    hints = {name: io.Hint(**own) for name, own in formats.items()}
    made = io.parse(io.read(out), hints).frame
    assert made.columns == list(real.table.whole().frame.columns)
    if real.table.layout.structures:
        made = real.read_alike(io.read(out))
    for ours, theirs in zip(made, real.frame, strict=True):
        if theirs.dtype in (pl.Date, pl.Datetime) and ours.dtype == pl.String:
            years = theirs.dt.year()
            if years.is_between(*YEARS).mean() < 0.5:  # the parser takes such text for codes
                continue
        if ours.count() and schema.columns[ours.name].kind in ("number", "time"):
            kinds = [(own.dtype.is_numeric(), own.dtype.is_temporal()) for own in (ours, theirs)]
            assert kinds[0] == kinds[1], (ours, theirs)


def mutated(random, pieces, spares):
    """Insert, replace or delete up to three pieces of a text."""
    pieces = list(pieces)
    for _ in range(random.randint(0, 3)):
        at = random.randint(0, len(pieces))
        pieces[at : at + random.randint(0, 1)] = random.choices(spares, k=random.randint(0, 1))
    return pieces


def delimited_text(random, folder):
    frame = io.read(random_table(random, [integers, categories, written_numbers])).frame
    text = frame.head(random.choice([0, 1, 9, 9, 9])).write_csv(separator=random.choice(",;\t|"))
    text = "".join(mutated(random, text, [*',;\t"\n\r\0\ufeff', "\n\n", "\nTotal,1\n", "sep=;\n"]))
    raw = text.encode(random.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp949"]), "replace")
    damaged = bytes(mutated(random, raw, [0, 10, 34, 0x81, 0xFF]))
    (folder / "t.csv").write_bytes(random.choice([raw, raw, damaged]))
    io.parse(io.read(folder / "t.csv"), {})


def numbers_and_times(random, folder):
    """Whatever is parsed can be written."""
    cells = random.choice([written_numbers, written_times])(random, 12).to_pylist()
    for row in random.sample(range(12), random.choice([0, 1, 12])):
        cells[row] = "".join(mutated(random, cells[row], "0199.,-+:/eTZ ()$%'٣３"))
    hint = io.Hint(random.choice([None, None, "number", "time", "label"]))
    io.parse(io.read(pl.DataFrame({"date": cells})), {"date": hint}).as_given()


def plain_table():
    random = Random(0)
    columns = {
        "n": [random.randrange(50) for _ in range(40)],
        "x": [None, *(random.gauss(0, 1) for _ in range(39))],
        "a b": random.choices(["u", "v"], k=40),
        "t": pl.from_epoch(pl.Series(random.choices(range(10**9), k=40))),
        "ok": random.choices([True, False], k=40),
    }
    return pl.DataFrame(columns).with_columns(d=pl.col("t").dt.date())


PLAIN = plain_table()
NAMES = ["n", "x", "`a b`", "t", "ok", "d"]
CONSTANTS = ["0", "1", "-2.5", "1e308", "9" * 19, "'u'", "''", "'2001-02-03'", "null", "true"]
VALUES = [["7", "30"], ["-0.5", "1"], ["u", "v"], ["1990-01-01T10:00"], ["true"], ["1980-01-01"]]
SIGNS = ["=", "!=", "<", ">=", "+", "-", "*", "/", "//", "%", "^", "and", "or"]
SPARES = [*NAMES, *CONSTANTS, *SIGNS, *"(),`'\"~:", "if", "not", "in", "->", "one of", "é"]


def expression(random, depth):
    if not depth:
        return random.choice(random.choice([NAMES, CONSTANTS]))
    parts = [expression(random, random.randrange(depth)) for _ in range(4)]
    call = f"{random.choice(list(FUNCTIONS))}( {' , '.join(parts[: random.randint(1, 4)])} )"
    forms = ["{} in ( {} , {} )", "{} between {} and {}", "{} is null", "( if {} then {} else {} )"]
    return random.choice(
        [call, f"( {{}} {random.choice(SIGNS)} {{}} )", random.choice(forms)]
    ).format(*parts)


def condition(random):
    right = expression(random, random.randrange(3))
    text = f"{random.choice(NAMES)} {random.choice(SIGNS[:4])} {right}"
    text = random.choice([text, text, expression(random, 2)])
    return " ".join(mutated(random, text.split(), SPARES)) if random.random() < 0.3 else text


def rule(random, folder):
    schema = {"rules": [condition(random)], "find_rules": False}
    ll.fit(PLAIN, "copula", schema=schema, seed=0).sample(3, seed=0)


@cache
def plain_model():
    return ll.fit(PLAIN, "copula", seed=0)


def where(random, folder):
    name, own = random.choice(list(zip(NAMES, VALUES, strict=True)))
    tests = ["= {}", "!= {}", "< {}", ">= {}", "in ( {} , {} )", "between {} and {}", "is not null"]
    values = random.choices(own * 9 + CONSTANTS, k=2)
    words = f"{name} {random.choice(tests).format(*values)}".split()
    words = random.choice([words, words, mutated(random, words, SPARES)])
    plain_model().sample(3, seed=0, where=" ".join(words))


def analysis_formula(random, folder):
    start = random.choice(["linear : x", "logit : ok", "logit : n > 3", "cox : Surv( n , ok )"])
    words = f"{start} ~ C( `a b` ) * log( n ) + d : x ^ 2".split()
    Formula.parse(" ".join(mutated(random, words, SPARES)), PLAIN.columns)


FIELD_VALUES = {
    "kind": get_args(Kind),
    "detail": get_args(Detail),
    "bounds": [[0, 0], [None, -1e308], [-1e308, 1e308], [1e30, None], [0.1, 0.2]],
    "step": [5e-324, 1e-20, 0.3, 1e308],
    "levels": [["u"], [""], [1, 2], ["true"]],
}


def schema_yaml(random, folder):
    values = [0, -1, 2, 1e308, "n", "t", "%Y", "%", ",", None, True, [], [0, 1], ["n"], {"n": 1}]
    field = random.choice(list(Column.model_fields))
    column = {field: random.choice(random.choice([values, *[FIELD_VALUES.get(field, values)] * 2]))}
    top = {random.choice(list(ll.Schema.model_fields)): random.choice(values)}
    text = yaml.safe_dump(random.choice([top, {"columns": {random.choice(PLAIN.columns): column}}]))
    if random.random() < 0.3:
        text = "".join(
            mutated(random, text, [*":-[]{}&*!|>'\"\t\n\0?", "&a [*a]", "<<: ", "---\n"])
        )
    (folder / "schema.yaml").write_text(text, encoding="utf-8")
    schema = [{"find_rules": False}, folder / "schema.yaml"]
    ll.fit(PLAIN, "copula", schema=schema, seed=0).sample(3, seed=0)


PARSERS = [delimited_text, numbers_and_times, rule, where, analysis_formula, schema_yaml]


@pytest.mark.filterwarnings("ignore::lookalike.errors.Notice")
@pytest.mark.parametrize("case", [synth, *PARSERS])
def test_random_input_gives_a_result_or_a_named_mistake(case, tmp_path):
    for seed in range(FIRST_SEED, FIRST_SEED + CASES * (5 if case in PARSERS else 1)):
        try:
            with suppress(ll.LookalikeError):
                case(Random(seed), tmp_path)
        except BaseException as error:  # a panic of Polars is no `Exception`
            error.add_note(f"LOOKALIKE_FUZZ_SEED={seed}")
            raise
