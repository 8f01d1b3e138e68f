"""Frames and files come back as the kind that went in."""

from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

import lookalike as ll
from lookalike import io

ROWS = 200


def with_gaps(values):
    return [None if index % 10 == 0 else value for index, value in enumerate(values)]


@pytest.fixture
def polars_frame(rng):
    def draw(top):
        return rng.integers(0, top, ROWS).tolist()

    def words():
        return rng.choice(["low", "mid", "high"], ROWS).tolist()

    def instants(unit):
        seconds = pl.Series(draw(10**8)) + 1_600_000_000
        return (seconds * 1000).cast(pl.Datetime("ms")).dt.cast_time_unit(unit)

    return pl.DataFrame(
        {
            "i8": pl.Series(with_gaps(draw(100)), dtype=pl.Int8),
            "u64": pl.Series(draw(1000), dtype=pl.UInt64),
            "huge": with_gaps([2**60 + value for value in draw(3)]),
            "f32": pl.Series(draw(900), dtype=pl.Float32) / 10,
            "money": pl.Series([Decimal(v) / 100 for v in draw(9000)], dtype=pl.Decimal(9, 2)),
            "flag": with_gaps([value == 1 for value in draw(2)]),
            "word": with_gaps(words()),
            "listed": pl.Series(words(), dtype=pl.Enum(["low", "mid", "high"])),
            "open": pl.Series(words(), dtype=pl.Categorical),
            "day": [date(2020, 1, 1) + timedelta(days=value) for value in draw(900)],
            "naive": instants("ns"),
            "zoned": instants("us").dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Rome"),
            "clock": [time(value // 60, value % 60) for value in draw(1440)],
            "span": [timedelta(minutes=value) for value in draw(5000)],
            "priced": [f"${value / 100:,.2f}" for value in draw(900_000)],
            "dated": [20240101 + value for value in draw(28)],
            "empty": pl.Series([None] * ROWS, dtype=pl.Date),
            "nothing": [None] * ROWS,
            "constant": [3] * ROWS,
        }
    )


@pytest.fixture
def pandas_frame(polars_frame, rng):
    frame = polars_frame.to_pandas()
    levels = pd.CategoricalDtype([3, 2, 1], ordered=True)
    return frame.assign(
        i8=frame["i8"].astype("Int8"),
        huge=pd.array(polars_frame["huge"].to_list(), dtype="Int64"),
        flag=frame["flag"].astype("boolean"),
        word=frame["word"].astype("string"),
        objects=frame["word"].astype(object),
        graded=pd.Series(rng.integers(1, 4, ROWS)).astype(levels),
        banded=pd.cut(rng.random(ROWS), [0, 0.5, 1]),
        month=frame["naive"].dt.to_period("M"),
    )


def round_trip(table, hasty, tmp_path, rows=500):
    ll.fit(table, hasty, seed=0).save(tmp_path / "model")
    return ll.load(tmp_path / "model").sample(rows, seed=0)


@pytest.mark.parametrize("rows", [0, 500])
def test_polars(polars_frame, hasty, tmp_path, rows):
    out = round_trip(polars_frame, hasty, tmp_path, rows)
    assert out.schema == polars_frame.schema
    assert set(out["huge"]) <= set(polars_frame["huge"])
    assert out["priced"].str.contains(r"^\$\d{1,3}(,\d{3})?\.\d\d$").all()
    assert out["dated"].is_between(20240101, 20240128).all()
    assert (out["constant"] == 3).all()
    assert out["empty"].null_count() == rows


def test_arrow(polars_frame, hasty, tmp_path):
    table = polars_frame.to_arrow().append_column("plain", pa.array(["a", "b"] * (ROWS // 2)))
    out = round_trip(table, hasty, tmp_path)
    assert out.schema.names == table.schema.names
    assert out.schema.types == table.schema.types


def test_pandas(pandas_frame, hasty, tmp_path):
    before = pandas_frame.copy()
    out = round_trip(pandas_frame, hasty, tmp_path)
    pd.testing.assert_frame_equal(pandas_frame, before)
    pd.testing.assert_series_equal(out.dtypes, pandas_frame.dtypes)
    assert set(out["huge"].dropna()) == set(pandas_frame["huge"].dropna())
    assert list(out["graded"].cat.categories) == [3, 2, 1]


def test_pandas_backed_by_arrow(polars_frame, hasty, tmp_path):
    frame = polars_frame.drop("listed", "open").to_pandas(use_pyarrow_extension_array=True)
    pd.testing.assert_series_equal(round_trip(frame, hasty, tmp_path).dtypes, frame.dtypes)


def test_integer_labels_are_kept(rng, synthesise):
    assert list(synthesise(pd.DataFrame(rng.random((50, 3)))).columns) == [0, 1, 2]


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "tsv", "parquet", "jsonl", "xlsx"])
def test_every_format_is_written_and_read(polars_frame, hasty, tmp_path, suffix):
    model = ll.fit(polars_frame, hasty, seed=0)
    model.write(tmp_path / f"first.{suffix}", 300, seed=0)
    again = io.parse(io.read(tmp_path / f"first.{suffix}"), {}).frame
    expected = model.sample(300, seed=0)
    assert again.columns == expected.columns
    for name in ("i8", "huge", "flag", "word", "day", "clock", "naive"):
        assert again[name].to_list() == expected[name].to_list(), name
    ll.fit(tmp_path / f"first.{suffix}", hasty, seed=0).write(tmp_path / f"second.{suffix}", 7)
    assert io.read(tmp_path / f"second.{suffix}").frame.shape == (7, expected.width)


@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
def test_a_text_file_keeps_its_dialect_and_missing_value_words(saved, rng, hasty, tmp_path):
    weights = [f"{value:.1f}".replace(".", ",") for value in rng.normal(75, 9, 300)]
    lines = ["Größe;Ort", *(f"{weight};Köln" for weight in [*weights, *["NA"] * 100])]
    source = saved("\r\n".join(lines).encode("cp1252"))
    ll.fit(source, hasty, seed=0).write(tmp_path / "out.csv", seed=0)
    header, *rows = (tmp_path / "out.csv").read_bytes().decode().split("\r\n")[:-1]
    assert header == "\ufeffGröße;Ort"
    assert pl.Series(rows).str.contains(r"^(\d+,\d|NA);Köln$").all()
    assert rows.count("NA;Köln") == pytest.approx(100, abs=25)


def test_a_workbook_keeps_its_cell_formats_and_text_stays_text(rng, hasty, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["=rate", "note"])
    for rate in rng.random(40).round(3):
        book.active.append([rate, "=1+1"])
        rate_cell, note_cell = book.active[book.active.max_row]
        rate_cell.number_format, note_cell.data_type = "0.0%", "s"
    book.active["A1"].data_type = "s"
    book.save(tmp_path / "in.xlsx")
    ll.fit(tmp_path / "in.xlsx", hasty).write(tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert sheet["A2"].number_format == "0.0%"
    assert [(sheet[at].value, sheet[at].data_type) for at in ("A1", "B2")] == [
        ("=rate", "s"),
        ("=1+1", "s"),
    ]


def test_identifiers_that_outgrow_their_dtype_are_refused(people, hasty):
    model = ll.fit(people(50, id=pl.Series(range(50), dtype=pl.Int8)), hasty)
    assert model.sample(50)["id"].n_unique() == 50
    with pytest.raises(ll.LookalikeError, match="'id' do not fit its dtype"):
        model.sample(500)


def test_other_objects_are_refused():
    with pytest.raises(ll.LookalikeError, match="got a ndarray"):
        ll.fit(np.zeros((9, 2)))


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+01:00"])
def test_a_fixed_offset_comes_back_with_its_clock_times(zone, tmp_path):
    mornings = pd.date_range("2024-01-01 09:15", periods=40, tz=zone)
    real = pd.DataFrame({"at": mornings.repeat(2)})
    real.to_parquet(tmp_path / "real.parquet")
    ll.fit(tmp_path / "real.parquet", "copula").save(tmp_path / "model")
    ll.load(tmp_path / "model").write(tmp_path / "out.parquet")
    assert pyarrow.parquet.read_schema(tmp_path / "out.parquet").field("at").type.tz == zone
    for out in (ll.fit(real, "copula").sample(), pd.read_parquet(tmp_path / "out.parquet")):
        assert set(out["at"].dt.strftime("%H:%M%z")) == {"09:15" + zone.replace(":", "")}


def test_a_column_without_a_name_is_learned():
    assert ll.fit(pl.DataFrame({"": ["a", "b"] * 9}), "copula").sample(3).shape == (3, 1)


@pytest.mark.parametrize(("dtype", "end"), [(pl.Decimal(4, 2), 99.99), (pl.Float16, 65_504.0)])
def test_new_numbers_fit_a_narrow_dtype(dtype, end):
    real = pl.Series("x", [-end, end] * 4).cast(dtype).to_frame()
    assert ll.fit(real, "copula").sample(200)["x"].cast(pl.Float64).abs().max() <= end
