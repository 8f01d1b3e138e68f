"""JSON arrays, Feather, archives, stdin, ods and encodings."""

import io as bytes_io
import json
import sys
import zipfile
from datetime import date

import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from typer.testing import CliRunner

import lookalike as ll
from lookalike import LookalikeError, Notice, io
from lookalike.cli.app import app
from lookalike.io import archive, files

ROWS = [{"n": n, "city": ["Łódź", "Kraków", "Gdańsk"][n % 3]} for n in range(30)]
FRAME = pl.DataFrame(ROWS)
CSV = FRAME.write_csv()
PARQUET = bytes_io.BytesIO()
FRAME.write_parquet(PARQUET)


def zipped(members):
    with zipfile.ZipFile(raw := bytes_io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members.items():
            file.writestr(name, content)
    return raw.getvalue()


def ods():
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    number = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = [(text * 2).format("n", "city"), *((number + text).format(*r) for r in FRAME.rows())]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    sheet = f'<table:table table:name="A">{body}</table:table>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{sheet}</office:document-content>",
        }
    )


FILES = {
    "t.json": json.dumps(ROWS, indent=2),
    "t.feather": FRAME.write_ipc(None).getvalue(),
    "t.arrow": FRAME.write_ipc_stream(None).getvalue(),
    "t.ods": ods(),
    "t.csv.zip": zipped({"a/t.csv": CSV, "__MACOSX/a/t.csv": "x", "a.txt": "x", "a.json": "{}"}),
    "t.zip": zipped({"t.parquet": PARQUET.getvalue()}),
    "t.ods.zip": zipped({"t.ods": ods()}),
}


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_rows(saved, name):
    path = saved(FILES[name], name)
    for table in (io.read(path), next(files.file_batches(path))):
        assert table.name == "t"
        assert_frame_equal(io.parse(table, {}).frame, FRAME)


def test_json_and_feather_are_written_from_batches(tmp_path):
    frame = FRAME.with_columns(day=date(2024, 3, 1), city=pl.col("city").cast(pl.Categorical))
    batches = [io.read(part, may_be_empty=True) for part in (frame[:0], frame[:1], frame[1:])]
    for name in ("t.json", "t.feather"):
        with io.written(batches, tmp_path / name):
            pass
    expected = [row | {"day": "2024-03-01"} for row in ROWS]
    assert json.loads((tmp_path / "t.json").read_bytes()) == expected
    read = pa.ipc.open_file((tmp_path / "t.feather").read_bytes()).read_all()
    assert read.to_pylist() == frame.to_dicts()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '{"a": [1]}', "array of objects"),
        ("t.json", '{"a": 1}\n{"a": 2}', "name it .jsonl"),
        ("t.feather", CSV, "cannot be read as feather"),
        ("t.zip", CSV, "cannot be read as zip"),
        ("t.zip", zipped({"a.csv": CSV, "b.csv": CSV}), "several tables: 'a.csv', 'b.csv'"),
        ("t.zip", zipped({"a.pdf": CSV}), "no table"),
        ("t.zip", zipped({"a.csv": "0" * 1_000_000}), "over 200 times its size"),
        *(
            (f"t.{own}", CSV, "or it is damaged")
            for own in ("sav", "dta", "xpt", "sas7bdat", "xls")
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_a_bad_file_is_named_with_its_fault(saved, monkeypatch, name, content, message):
    monkeypatch.setattr(archive, "MAX_BYTES_AT_ANY_RATIO", 100_000)
    with pytest.raises(LookalikeError, match=f"{name}.*{message}"):
        io.read(saved(content, name))


@pytest.mark.parametrize("suffix", [".xls", ".ods", ".sas7bdat", ".zip"])
def test_a_format_that_is_only_read_is_refused_as_an_output(tmp_path, suffix):
    with pytest.raises(LookalikeError, match="only read"):
        io.Output.of(tmp_path / f"t{suffix}", {"t": io.read(FRAME).layout})


def test_a_folder_takes_json_for_a_table_only_if_it_has_no_other(saved, tmp_path):
    saved('{"tables": {}}', "metadata.json")
    saved(json.dumps(ROWS), "rules.json")
    assert list(io.read_several(tmp_path)) == ["rules"]
    saved(CSV, "stays.csv")
    saved(FILES["t.zip"], "backup.zip")
    assert list(io.read_several(tmp_path)) == ["stays"]


@pytest.mark.parametrize(
    "raw",
    [CSV.encode(), FRAME.write_ndjson().encode(), json.dumps(ROWS).encode(), PARQUET.getvalue()],
    ids=["csv", "jsonl", "json", "parquet"],
)
def test_stdin_can_be_read_twice(monkeypatch, raw):
    monkeypatch.setattr(sys, "stdin", bytes_io.TextIOWrapper(bytes_io.BytesIO(raw)))
    for _ in range(2):
        assert_frame_equal(io.parse(io.read("-"), {}).frame, FRAME)


def test_a_command_reads_stdin_in_a_named_encoding():
    arguments = ["mask", "-", "-o", "-", "--quasi", "city", "--encoding", "cp852"]
    result = CliRunner().invoke(app, arguments, input=CSV.encode("cp852"))
    assert pl.read_csv(result.stdout_bytes)["city"].equals(FRAME["city"])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1250", "Łódź Kraków Gdańsk"),
        ("cp1252", "Zürich Genève Köln"),
        ("cp1251", "Москва Казань Самара"),
        ("cp932", "東京都 さいたま市 大阪府"),
        ("gbk", "北京市 上海市 广州市"),
        ("utf-16", "Łódź 東京 Köln"),
    ],
)
def test_another_encoding_is_found_and_announced(saved, monkeypatch, encoding, words):
    monkeypatch.setattr(files, "WHOLE_BYTES", 0)
    text = "n,city\n" + "".join(f"{n},{word}\n" for n, word in enumerate(words.split() * 4))
    path = saved(text.encode(encoding))
    for read in (io.read, lambda path: next(files.file_batches(path))):
        with pytest.warns(Notice, match="table.csv is not UTF-8, and was read as .*--encoding"):
            table = read(path)
        assert table.frame["city"].to_list() == words.split() * 4
        assert table.layout.byte_order_mark


def test_a_named_encoding_reaches_every_file_but_those_of_utf8(saved, tmp_path):
    saved(CSV.encode("cp852"), "a.csv")
    saved(CSV, "b.csv")
    for data in (tmp_path, tmp_path / "*.csv"):
        assert set(io.read(io.encoded(data, "cp852")).frame["city"]) == set(FRAME["city"])
    saved('{"x": "Łódź"}'.encode("cp852"), "c.jsonl")
    assert io.read_several(io.encoded(tmp_path, "cp852"))["c"].frame.item() == "Łódź"
    with pytest.raises(LookalikeError, match="no encoding 'polish'"):
        ll.inspect(tmp_path / "a.csv", encoding="polish")
    with pytest.raises(LookalikeError, match=r"a\.csv cannot be decoded"):
        ll.inspect(tmp_path / "a.csv", encoding="ascii")


def test_a_private_fit_reads_cell_by_cell_or_refuses(saved):
    names = FRAME.columns
    for data in (saved(FILES["t.feather"], "t.feather"), saved(CSV.encode("cp852"))):
        assert (
            io.cellwise.read(io.encoded(data, "cp852"), names).frame["city"].equals(FRAME["city"])
        )
    shifted = io.encoded(saved(b"n,city\n1,\x1b$B\n2,Kyoto\n"), "iso2022_jp")
    assert io.cellwise.read(shifted, names).frame.row(-1) == ("2", "Kyoto")
    for suffix in ("json", "zip", "xls", "ods", "sav", "zsav", "dta", "xpt", "sas7bdat"):
        with pytest.raises(LookalikeError, match="Save the table as CSV or Parquet"):
            io.cellwise.read(saved(CSV, f"t.{suffix}"), names)
