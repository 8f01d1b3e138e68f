"""Headers of several rows, footnotes and spare separators, in CSV files and in workbooks."""

import csv
import io as bytes_io
from datetime import date, datetime, time

import openpyxl
import polars as pl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from lookalike import LookalikeError, io
from lookalike.io import delimited

NAMES = "name,weight,height,date\n"
ROWS = [(f"Person {chr(65 + n)}", 60 + n, 150 + 2 * n, date(2024, 1, 13 + n)) for n in range(12)]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
IMPORT_IDS = ",".join(f'"{{""ImportId"":""QID{n}""}}"' for n in range(4)) + "\n"


def streamed(text):
    tables = list(delimited.batches(bytes_io.BytesIO(text.encode()), "csv", "utf-8"))
    return tables[0].with_frame(pl.concat(table.frame for table in tables))


def typed(cell):
    if cell.startswith("2024-"):
        return date.fromisoformat(cell)
    return int(cell) if cell.isdigit() else cell or None


def sheet_of(text):
    sheet = openpyxl.Workbook().active
    for row in csv.reader(text.splitlines()):
        sheet.append([typed(cell) for cell in row])
    return sheet


@pytest.fixture
def read_sheet(tmp_path):
    def read(sheet):
        sheet.parent.save(tmp_path / "t.xlsx")
        return io.read(tmp_path / "t.xlsx")

    return read


@pytest.fixture(params=["held", "streamed", "workbook"])
def read(request, saved, read_sheet):
    return {
        "held": lambda text: io.read(saved(text)),
        "streamed": streamed,
        "workbook": lambda text: read_sheet(sheet_of(text)),
    }[request.param]


@pytest.mark.parametrize(
    "text",
    [
        NAMES + BODY + "\nSource: National Statistics\n",
        NAMES + BODY + "Source: National Statistics, 2024, table 3, revised",
        NAMES + BODY + ",,,\nSource: National Statistics,,,\n,,,\n",
        NAMES + BODY + "* provisional,,,\n\nFigures are rounded, and may not sum\nConfidential\n",
        NAMES + BODY + "Total,786,1932,\n\nNotes:\n1. Weighed at home.\n",
        NAMES + "\n" + BODY.replace("\n", "\n\n") + "All weights were taken at home\n",
        NAMES + BODY.replace("\n", ",\n"),
        NAMES + BODY.replace("\n", ",,\n") + "Source: a survey\n",
        NAMES.replace("\n", ",\n") + BODY,
        "Exported by,Jane Doe,,\n" + NAMES + BODY,
        "Patient:,,Jane Doe,\n" + NAMES + BODY,
    ],
)
def test_what_surrounds_a_table_is_dropped(read, text):
    table = read(text)
    assert io.parse(table, {}).frame.rows() == ROWS
    assert (table.frame.columns, table.layout.headers) == (NAMES.strip().split(","), {})


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (",weight,height,date\n", "column_0,weight,height,date"),
        (NAMES + ",kg,cm,\n", NAMES),
        (NAMES + ",-,-,\n", NAMES),
        ("Who,Body,,When\n" + NAMES, NAMES),
        ("Who,Body,Body,When\n" + NAMES, NAMES),
        ("name,Body,,\n,weight,height,date\n", NAMES),
        ("Person,,Visit,\n" + NAMES + ",[kg],[cm],\n", NAMES),
        ("name,Before,After,\n,size,size,date\n", "name,Before size,After size,date"),
        (
            "Q1,Q2,Q3,EndDate\nWho are you?,Weight,Height,End Date\n" + IMPORT_IDS,
            "Q1,Q2,Q3,EndDate",
        ),
        ("Q1,Q2,Q3,Q4\nYour name,Your weight today,Your height,Day of visit\n", "Q1,Q2,Q3,Q4"),
    ],
)
def test_a_header_is_read_and_comes_back_as_it_was(read, tmp_path, header, names):
    table = io.parse(read(header + BODY), {})
    assert (table.frame.columns, table.frame.rows()) == (names.strip().split(","), ROWS)
    io.write(table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == header + BODY
    io.write(table, tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[: -len(ROWS)] == [
        tuple(map(typed, row)) for row in csv.reader(header.splitlines())
    ]


def test_a_surveymonkey_export(read):
    header = "Respondent ID,Your pets,,Your town\n,Cat,Dog,Response\n"
    body = "".join(f"{n},{'Cat' * (n % 2)},{'Dog' * (n % 3 > 0)},Bonn\n" for n in range(9))
    frame = read(header + body).frame
    assert (frame.columns, frame.height) == (["Respondent ID", "Cat", "Dog", "Your town"], 9)


def test_joined_exports_repeat_all_header_rows(read):
    assert read((NAMES + ",kg,cm,\n" + BODY) * 2).frame.height == 2 * len(ROWS)


@pytest.mark.parametrize("header", [NAMES, "name,,height,date\n", "Q1,Q2,Q3,Q4\n"])
@pytest.mark.parametrize(
    "row",
    ["Zoe Quill,,,", "Zoe Quill,unknown,refused,n/a", "Zoe Quill,<50,tall,", "Zoe Quill,-,-,-"],
)
def test_a_row_with_few_values_is_data_at_either_end(read, header, row):
    table = read(f"{header}{row}\n{BODY}{row.replace('Zoe', 'Al')}\n")
    assert table.frame["name" if "name" in header else "Q1"][[0, -1]].to_list() == [
        "Zoe Quill",
        "Al Quill",
    ]
    assert "Zoe" not in table.layout.model_dump_json()


@pytest.mark.parametrize(
    "text",
    [
        NAMES + "Zoe Quill,heavy,tall,spring\n" + BODY,
        NAMES + "Zoe Quill,[x],[c],\n" + BODY,
        NAMES + "Zoe Quill,M,S,\n" + BODY,
        "name,remark\nZoe Quill,Why ask me?\nAl Reed,Fine\nBo Lund,Too long\n",
        "name,,town\nZoe,Quill,Bonn\nAl,Reed,Graz\nBo,Lund,Bern\n",
    ],
)
def test_a_row_of_words_is_data(read, text):
    assert read(text).frame.height == text.count("\n") - 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NAMES + BODY + "Person Z,70\n", "Line 14 has 2 cells, but the header has 4"),
        (NAMES + BODY + "\nPerson Z\n", "Line 15 has 1 cells"),
        (NAMES + BODY + "Person Z,70\nSource: a survey\n", "Line 14 has 2 cells"),
        (NAMES + BODY + "Source: a survey\n" + BODY, "Line 14 has 1 cells"),
        (NAMES + BODY + "Quill, Zoe,70,170,\n" + BODY, "Line 14 has 5 cells"),
        (NAMES + ",kg,cm,\n" + '"a\nb",1,2,\n' + "c,1\n" * 3 + BODY, "Line 5 has 2 cells"),
        (NAMES + BODY.replace("\n", ",\n") + "Quill,Zoe,70,170,2024\n", "Line 14 has 5 cells"),
        (NAMES + BODY.replace("\n", ",x\n") * 9, "Line 2 has 5 cells, but the header has 4"),
    ],
)
def test_a_ragged_row_is_refused_with_its_line(saved, text, message):
    for read in (streamed, lambda text: io.read(saved(text))):
        with pytest.raises(LookalikeError, match=message):
            read(text)


def test_notes_and_ragged_rows_are_told_apart_in_a_later_batch():
    rows = "".join(f"{n},{'x' * 1000}\n\n" for n in range(5000))
    assert streamed(f"Title\n\nn,text\n{rows}Total,\nSource: a survey\n").frame.height == 5000
    with pytest.raises(LookalikeError, match="Line 3 has 1 cells"):
        streamed(f"n,text\n1,x\nSource: a survey\n{rows}")


def test_a_space_after_each_separator_is_not_part_of_a_value(saved):
    assert io.read(saved("n, town\n1, Bonn\n2, Graz\n")).frame["town"].to_list() == ["Bonn", "Graz"]


def test_merged_cells_fill_their_rows_and_hidden_sheets_are_ignored(read_sheet):
    sheet = sheet_of(",Title\n\n,ward,Body,\n,,weight,height\n,A,1,5\n,,2,\n,,3,7\n,B,4,\n,,5,9\n")
    for cells in ("B3:B4", "C3:D3", "B5:B7", "D5:D6"):
        sheet.merge_cells(cells)
    sheet["C5"].number_format = "0.0"
    lookup = sheet.parent.create_sheet("lookup", 0)
    lookup.sheet_state, sheet.parent.active = "hidden", sheet
    for row in ROWS:
        lookup.append(row)
    table = read_sheet(sheet)
    assert table.frame.to_dict(as_series=False) == {
        "ward": ["A", "A", "A", "B", None],
        "weight": [1, 2, 3, 4, 5],
        "height": [5, 5, 7, None, 9],
    }
    assert table.layout.cell_formats["weight"] == "0.0"


def test_clock_times_in_a_1904_workbook(read_sheet):
    sheet = sheet_of("start,end,day\n")
    sheet.parent.epoch = CALENDAR_MAC_1904
    rows = [(time(n, 30), time(n + 1), date(2024, 1, n + 1)) for n in range(3)]
    for row in [*rows, (time(0), "n/a", None)]:
        sheet.append(row)
    assert io.parse(read_sheet(sheet), {}).frame.rows() == [*rows, (time(0), None, None)]


def test_dates_before_1900_come_back_from_a_workbook(tmp_path):
    days = [date(1850, 5, 17), date(1900, 1, 1), date(1950, 2, 3)]
    frame = pl.DataFrame({"day": days, "at": [datetime(1899, 12, 30, n) for n in range(3)]})
    io.write(io.read(frame), tmp_path / "t.xlsx")
    assert openpyxl.load_workbook(tmp_path / "t.xlsx").active["A2"].value == "1850-05-17"
    assert io.read(tmp_path / "t.xlsx").frame["day"].to_list() == list(map(str, days))
    assert io.parse(io.read(tmp_path / "t.xlsx"), {}).frame["day"].to_list() == days


def test_a_text_too_long_for_a_cell_is_refused(tmp_path):
    with pytest.raises(LookalikeError, match="'note' has a text of over 32,767"):
        io.write(io.read(pl.DataFrame({"note": ["x" * 32_768]})), tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_workbook_that_does_not_fit_on_the_disk(tmp_path):
    resource = pytest.importorskip("resource")
    table = io.read(pl.DataFrame({"n": range(3000)}))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(LookalikeError, match=r"Cannot write .*t\.xlsx"):
            io.write(table, tmp_path / "t.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
