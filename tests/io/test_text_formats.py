"""Text is read as the right values, and written back as it was."""

from datetime import date, datetime, time

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookalike import LookalikeError, io
from lookalike.io.numbers import NumberFormat


def parse(texts, hint=None, separator=",", **others):
    table = io.Table.of(pl.DataFrame({"x": texts, **others}), "csv", separator=separator)
    return io.parse(table, {"x": hint} if hint else {})


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1", "-20", "9007199254740993"], [1, -20, 9007199254740993]),
        (["1.50", "20.00", "-0.05"], [1.5, 20, -0.05]),
        (["7.0", "0.000001", "12.25"], [7, 1e-6, 12.25]),
        (["7", "7.25", "100"], [7, 7.25, 100]),
        (["$1,234.50", "-$3.00", "$1,000,000.10"], [1234.5, -3, 1000000.1]),
        (["1.234,50 €", "0,75 €"], [1234.5, 0.75]),
        (["1 234,5", "12,5"], [1234.5, 12.5]),
        (["1,234", "987"], [1234, 987]),
        (["(12.00)", "5.10"], [-12, 5.1]),
        (["7.5%", "12.0%"], [7.5, 12]),
        (["80 kg", "75 kg"], [80, 75]),
        (["TRUE", "FALSE"], [True, False]),
        (["31/01/2024", "01/02/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["1/31/2024", "2/1/2024"], [date(2024, 1, 31), date(2024, 2, 1)]),
        (["6/09/2014", "11/22/2015"], [date(2014, 6, 9), date(2015, 11, 22)]),
        (["01/03/2024", "01/04/2024"], [date(2024, 3, 1), date(2024, 4, 1)]),
        (["01.02.55", "03.04.05"], [date(1955, 2, 1), date(2005, 4, 3)]),
        (["20240131", "19991201"], [date(2024, 1, 31), date(1999, 12, 1)]),
        (["2024-01", "2023-12"], [date(2024, 1, 1), date(2023, 12, 1)]),
        (["Jan 31, 2024", "May 2, 2023"], [date(2024, 1, 31), date(2023, 5, 2)]),
        (["20141013T000000"], [datetime(2014, 10, 13)]),
        (["2024-01-31T08:05:09.120Z"], [datetime(2024, 1, 31, 8, 5, 9, 120_000)]),
        (["1/31/2024 3:05 PM"], [datetime(2024, 1, 31, 15, 5)]),
        (["08:30", "23:59"], [time(8, 30), time(23, 59)]),
    ],
)
def test_round_trip(texts, values):
    table = parse(texts)
    assert table.frame["x"].to_list() == values
    assert table.as_given(for_text=True)["x"].to_list() == texts


@pytest.mark.parametrize(
    "texts",
    [
        ["01234", "12345"],
        ["NA", "EU", "None"],
        ["0", "1", "2", "3+"],
        ["B12", "B13"],
        ["+4930123456", "+4940654321"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["1.2.3", "1.10.0"],
        ["10-19", "20-29"],
    ],
)
def test_codes_and_labels_stay_text(texts):
    assert parse(texts).frame["x"].to_list() == texts


def test_words_among_numbers_are_missing_values():
    texts = [*map(str, range(30)), "NA", "refused", " 7 ", "1.00E+05"]
    assert parse(texts).frame["x"].to_list() == [*range(30), None, None, 7, 100_000]


def test_one_column_may_mix_date_formats():
    frame = parse(["2024-01-31", "2024-02-01", "15.03.2024"]).frame
    assert frame["x"].to_list() == [date(2024, 1, 31), date(2024, 2, 1), date(2024, 3, 15)]


def test_offsets_become_the_commonest_one():
    texts = ["2024-01-31 08:00:00+01:00", "2024-02-01 08:00:00+01:00", "2024-07-01 08:00:00+02:00"]
    assert parse(texts).as_given(for_text=True)["x"][2] == "2024-07-01 07:00:00+01:00"


def test_ambiguous_dates_are_settled_by_a_neighbour_or_the_schema_and_never_guessed():
    texts = ["02/03/2024", "04/05/2024"]
    assert parse(texts, other=["31/01/2024", "01/01/2024"]).frame["x"][0] == date(2024, 3, 2)
    assert parse(texts, io.Hint("time", "%m/%d/%Y")).frame["x"][0] == date(2024, 2, 3)
    with pytest.raises(LookalikeError, match="the day or the month could come first"):
        parse(texts)


def test_ambiguous_marks_are_settled_likewise():
    texts = ["1.234", "987"]
    assert parse(texts, separator=";", other=["1,5", "2,25"]).frame["x"][0] == 1234
    assert parse(texts, io.Hint("number", decimal_mark="."), ";").frame["x"][0] == 1.234
    with pytest.raises(LookalikeError, match="decimal_mark"):
        parse(texts, separator=";")


def test_a_declared_label_keeps_its_digits():
    assert parse(["1.1", "1.10"], io.Hint("label")).frame["x"].to_list() == ["1.1", "1.10"]


@given(st.lists(st.integers(-(10**13), 10**13), min_size=1))
def test_money_is_written_as_python_writes_it(cents):
    spelling = NumberFormat(prefix="$", negative="$-1", thousands=",", decimals=2)
    values = pl.Series([amount / 100 for amount in cents])
    texts = spelling.write(values)
    assert texts.to_list() == [f"${value:,.2f}" for value in values]
    assert spelling.read(texts).to_list() == values.to_list()


def test_an_offset_with_a_wide_digit_is_a_typing_error():
    cells = ["2020-01-02 10:00+05:30"] * 30 + ["2020-01-02 10:00+0\N{FULLWIDTH DIGIT FIVE}:30"]
    times = io.parse(io.read(pl.DataFrame({"at": cells})), {}).frame["at"]
    assert (times.dtype, times.null_count()) == (pl.Datetime, 1)


def test_a_date_is_written_without_the_offset_of_a_rarer_format():
    cells = ["23 May 2013"] * 30 + ["2020-01-02 10:00+05:30"] * 9
    assert io.parse(io.read(pl.DataFrame({"at": cells})), {}).as_given()["at"][0] == cells[0]
