"""Files as people save them give the table of the clean file, or a message with the cause."""

import gzip
from datetime import date

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lookalike import LookalikeError, io

CLEAN = "größe,city,day\n1.5,Köln,2024-01-31\n2.25,Zürich,2024-02-01\n-3.0,Malmö,2024-03-15\n"
EXPECTED = pl.DataFrame(
    {
        "größe": [1.5, 2.25, -3.0],
        "city": ["Köln", "Zürich", "Malmö"],
        "day": [date(2024, 1, 31), date(2024, 2, 1), date(2024, 3, 15)],
    }
)


def parsed(path):
    return io.parse(io.read(path), {}).frame


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN + ",,\n  \n",
        CLEAN.replace("größe,city", " größe , city "),
        CLEAN.replace("2.25", "größe,city,day\n2.25"),
        "Export of March\n\n" + CLEAN,
        "Export of March,,\n,,\n" + CLEAN,
        CLEAN.encode("utf-8-sig"),
    ],
)
def test_a_variant_reads_as_the_clean_file(saved, content):
    assert_frame_equal(parsed(saved(content)), EXPECTED)


@pytest.mark.parametrize("text", ["Raë Dâtô", "Zoë 🙂", "Ã©ÿ¿ß", "naïve—“x”", "Łódź Ñ東京"])
def test_utf8_is_never_taken_for_another_encoding(saved, text):
    table = io.read(saved("n,name\n" + "".join(f"{n},{text}\n" for n in range(30))))
    assert set(table.frame["name"]) == {text}
    assert not table.layout.byte_order_mark


def test_gzip_and_upper_case_suffixes(saved):
    assert_frame_equal(parsed(saved(gzip.compress(CLEAN.encode()), "T.CSV.GZ")), EXPECTED)


def test_quotes_keep_separators_and_line_breaks(saved):
    frame = parsed(saved('a,note\n1,"x, y"\n2,"two\nlines"\n3,"say ""hi"""\n'))
    assert frame["note"].to_list() == ["x, y", "two\nlines", 'say "hi"']


def test_stray_spaces_make_no_new_category(saved):
    frame = parsed(saved("n,grade\n1,A\n2,A \n3,A\n4,B\n"))
    assert frame["grade"].to_list() == ["A", "A", "A", "B"]


def test_a_rare_case_or_unicode_variant_is_merged_and_a_frequent_one_is_not():
    texts = ["Zürich"] * 20 + ["ZÜRICH", "Zu\u0308rich.", "a", "A", "a", "A"]
    frame = io.parse(io.read(pl.DataFrame({"x": texts})), {}).frame
    assert frame["x"].to_list() == ["Zürich"] * 22 + ["a", "A", "a", "A"]


def test_a_last_row_of_totals_is_dropped(saved):
    assert parsed(saved("who,n\nx,1\ny,2\nTotal,3\n"))["n"].to_list() == [1, 2]


def test_json_lines_with_nan_missing_values_and_mixed_types(saved):
    lines = '{"a": 1, "b": 1}\n\n{"a": NaN, "b": "x"}\n{"a": 2.5}\n'
    assert parsed(saved(lines, "t.jsonl")).rows() == [(1, "1"), (None, "x"), (2.5, None)]


def test_bytes_inside_lists_are_refused():
    with pytest.raises(LookalikeError, match="Column 'a' has Binary values inside"):
        io.read(pl.DataFrame({"a": [[b"1"]]}))


def test_years_can_be_column_names(saved):
    assert parsed(saved("2019,2020,2021\n5,3,8\n4,9,1\n")).columns == ["2019", "2020", "2021"]


def test_a_name_with_brackets_is_no_pattern(tmp_path):
    with (tmp_path / "t[1].parquet").open("wb") as file:
        EXPECTED.write_parquet(file)
    assert_frame_equal(parsed(tmp_path / "t[1].parquet"), EXPECTED)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("\n \n", "t.csv", "is empty"),
        ("a,b\n", "t.csv", "header but no rows"),
        ("a,b\n1,2\n3\n4,5\n", "t.csv", "Line 3 has 1 cells, but the header has 2"),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "t.csv", "Line 4 has 3 cells"),
        ("a,b,a\n1,2,3\n", "t.csv", "repeats 'a'"),
        ("39,F,7.5\n41,M,3.25\n18,F,9.0\n50,F,1.0\n", "t.csv", "looks like data"),
        ("a,b\n1," + "x" * 100_001, "t.csv", "over 100,000 bytes"),
        (",".join(f"c{i}" for i in range(1001)) + "\n", "t.csv", "the limit is 1,000"),
        (bytes(range(256)) * 4, "t.csv", "not text"),
        (gzip.compress(CLEAN.encode())[:-12], "t.csv.gz", "cannot be read as csv"),
        (CLEAN, "t.parquet", "cannot be read as parquet"),
        (CLEAN, "t.xlsx", "not an xlsx workbook"),
        (CLEAN, "t.jsonl", "Line 1 is not one JSON object"),
        ('{"a": [1]}\n', "t.jsonl", "Column 'a' holds lists"),
        ('{"a":' * 100_000, "t.jsonl", "Line 1 is not"),
        (CLEAN, "t.doc", "unknown suffix"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_is_named_with_its_fault(saved, content, name, message):
    with pytest.raises(LookalikeError, match=message) as error:
        io.read(saved(content, name))
    assert name in str(error.value)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    rows = [[], ["Export"], [], EXPECTED.columns, *EXPECTED.rows()]
    path = workbook(tmp_path / "t.xlsx", notes=[["Read me"]], data=rows)
    assert_frame_equal(parsed(path), EXPECTED)


def test_two_sheets_of_data_are_named(tmp_path):
    rows = [EXPECTED.columns, *EXPECTED.rows() * 3]
    with pytest.raises(LookalikeError, match="'north', 'south' each hold a table"):
        io.read(workbook(tmp_path / "t.xlsx", north=rows, south=rows))
