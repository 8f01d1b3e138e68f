"""No output replaces an input, or a file that the user did not name."""

import shutil
from pathlib import Path

import polars as pl
import pytest
import safetensors
from typer.testing import CliRunner

import lookalike as ll
from lookalike import io
from lookalike.cli.app import app

SCHEMA = {"columns": {"age": {"kind": "number", "bounds": [0, 110]}, "ward": {"kind": "category"}}}
PRIVATE = {"method": "mst", "epsilon": 5, "schema": SCHEMA}
QUICK = "--method copula"


def run(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def refused(line):
    """The message of a command that must fail and change no file."""
    before, result = contents(), run(line)
    assert (result.exit_code, contents() == before) == (2, True)
    return result.stderr


def saved_sources(path):
    with safetensors.safe_open(path, "numpy") as file:
        return file.metadata()["sources"]


@pytest.fixture(scope="module")
def stays():
    return ll.example_table(120).select("age", "ward", "systolic")


@pytest.fixture
def real(tmp_path, monkeypatch, stays):
    """The file data/real.csv, under the working folder."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    stays.drop("systolic").write_csv(path := Path("data/real.csv"))
    return path


@pytest.fixture(scope="module")
def project(tmp_path_factory, stays, hasty):
    """A folder with sources of every sort, links to them, and a saved model of each."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("project"))
        for name in ("data", "parts", "shop", "links"):
            Path(name).mkdir()
        for name in ("data/real.csv", "parts/a-1.csv", "parts/a-2.csv", "gaps.csv"):
            stays.write_csv(name)
        shop = ll.example_tables(40)
        for name in ("customers", "orders"):
            shop[name].write_csv(f"shop/{name}.csv")
        ll.fit("data/real.csv", hasty).save("model")
        ll.fit("shop", hasty).save("related")
        ll.fit("shop/orders.csv", hasty, sequence_key="customer_id").save("sequences")
        ll.load("model").write("real.db")
        ll.fit("real.db", "copula", tables="real").save("sqlite")
        Path("links/real.csv").symlink_to("../data/real.csv")
        Path("links/folder").symlink_to("../data")
        Path("links/draw-2.csv").symlink_to("../data/real.csv")
        Path("links/report.json").symlink_to("../parts/a-2.csv")
        Path("links/out.csv").symlink_to("../both.json")
        Path("links/hard.csv").hardlink_to("data/real.csv")
    return folder


@pytest.fixture
def inside(project, monkeypatch):
    monkeypatch.chdir(project)


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize(
    "line",
    [
        "sample model -o data",
        "sample model -o data --replace",
        "sample model -o data/real.csv",
        "sample model -o links --replace",
        "sample model -o links/folder --replace",
        "sample model -o links/hard.csv",
        "sample related -o shop",
        "sample related -o shop --replace",
        "sample sequences -o shop --replace",
        "impute model gaps.csv -o data/real.csv",
        "impute model gaps.csv -o links/draw.csv --draws 2 --replace",
        "impute model parts/*.csv -o parts/a-2.csv",
        "impute model parts/*.csv -o parts/a.csv --draws 2 --replace",
        "forecast sequences shop/ord*.csv --steps 1 -o shop/orders.csv",
        "mask parts/*.csv -o parts/a-2.csv",
        "mask data/real.csv -o data --replace",
        "inspect parts/*.csv --template -o parts/a-2.csv",
        "inspect sqlite:///real.db --table real --template -o real.db",
        "fit gaps.csv --from model -o data/real.csv --set epochs=0.1",
        "fit sqlite:///real.db --table real -o real.db",
        "synth shop -o shop --replace",
    ],
)
def test_no_command_replaces_a_source(line):
    assert "is an input" in refused(line)


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("sample sqlite -o sqlite:///real.db?timeout=1 --replace", "is the source"),
        ("sample sqlite -o sqlite:///file:real.db?uri=true --replace", "Name a SQLite file"),
        ("evaluate parts/*.csv gaps.csv -o links/report.json", "a-2.csv"),
        (f"synth parts/*.csv -o new.csv --report links/report.json {QUICK}", "a-2.csv"),
        (f"synth gaps.csv -o sqlite:///both.json --report both.json {QUICK}", "share a file"),
        (f"synth gaps.csv -o links/out.csv --report both.json {QUICK}", "share a file"),
    ],
)
def test_other_ways_to_a_file_are_refused(line, message):
    assert message in refused(line)


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize(
    ("line", "file"),
    [
        (f"synth gaps.csv -o OUT {QUICK}", "gaps.csv"),
        ("sample model -o OUT", "real.csv"),
        ("sample related -o OUT", "orders.csv"),
        ("impute model gaps.csv -o OUT", "gaps.csv"),
        ("impute model gaps.csv -o OUT --draws 2", "gaps-2.csv"),
        ("impute model gaps.csv -o OUT/filled.csv --draws 2", "filled-2.csv"),
        ("forecast sequences shop/orders.csv --steps 1 -o OUT", "orders.csv"),
        ("mask gaps.csv -o OUT", "gaps.csv"),
        ("example -n 20 -o OUT", "example.parquet"),
    ],
)
def test_a_file_that_was_not_named_takes_replace(line, file, tmp_path):
    line, path = line.replace("OUT", str(tmp_path)), tmp_path / file
    path.write_bytes(b"mine")
    assert f"{path} already exists" in refused(line)
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [b"mine"]
    assert run(f"{line} --replace").exit_code == 0
    assert path.read_bytes() != b"mine"


@pytest.mark.usefixtures("inside")
@pytest.mark.parametrize(
    ("name", "source"),
    [("model", "data/real.csv"), ("related", "shop/orders.csv"), ("sequences", "shop/orders.csv")],
)
def test_python_keeps_the_same_rules_after_saving_again(name, source, tmp_path):
    ll.load(name).save(tmp_path / "again")
    model, before = ll.load(tmp_path / "again"), contents()
    with pytest.raises(ll.LookalikeError, match="is an input"):
        model.save(source)
    with pytest.raises(ll.LookalikeError, match="is an input"):
        model.write(Path(source).parent, replace=True)
    model.write(tmp_path / "fake")
    with pytest.raises(ll.LookalikeError, match="already exists"):
        model.write(tmp_path / "fake")
    model.write(tmp_path / "fake", replace=True)
    assert contents() == before


def test_a_named_file_is_replaced_even_after_the_source_is_deleted(real):
    """The new file may well get the number of the source's inode."""
    ll.fit(real, "copula").save("model")
    real.unlink()
    for rows in (3, 4, 5):
        assert run(f"sample model -o data/fake.csv -n {rows}").exit_code == 0
    assert pl.read_csv("data/fake.csv").height == 5


def test_a_source_is_known_after_it_is_moved_or_exported_again(real):
    ll.fit(real, "copula").save("model")
    Path("data").rename("moved")
    assert "is an input" in refused("sample model -o moved --replace")
    shutil.copytree("moved", "data")
    assert "is an input" in refused("sample model -o data --replace")
    real.rename("data/REAL.csv")  # the same path, where letter case is ignored
    assert "is an input" in refused("sample model -o data/REAL.csv")


def test_a_fine_tuned_model_knows_both_sources(real, hasty):
    shutil.copy(real, "recent.csv")
    ll.fit("recent.csv", hasty, start=ll.fit(real, hasty)).save("model")
    assert "is an input" in refused("sample model -o data/real.csv")


@pytest.mark.parametrize("options", [{"method": "copula"}, PRIVATE], ids=["plain", "private"])
@pytest.mark.parametrize("data", ["data", "data/re*.csv", "d*/*.csv", "**/re*.csv"])
def test_every_file_of_a_table_in_pieces_is_known(real, data, options):
    shutil.copy(real, "data/rest.csv")
    ll.fit(data, **options).save("model")
    assert "is an input" in refused("sample model -o data/rest.csv")
    ll.load("model").save("model")


def test_a_glob_leaves_other_names_free(real):
    ll.fit("data/re*.csv", "copula").save("model")
    for out in ("data/fake.csv", "data/fake --replace") * 2:
        assert run(f"sample model -o {out}").exit_code == 0


def test_a_related_table_may_lie_in_pieces(real, hasty):
    shutil.copy(real, "data/rest.csv")
    ll.fit({"stays": "data/*.csv"}, hasty).save("model")
    assert "is an input" in refused("sample model -o data/rest.csv")


@pytest.mark.parametrize("data", ["data/real.csv", "wards", "wards/*/*.csv"])
def test_what_a_private_model_keeps_of_its_source_does_not_depend_on_the_rows(real, data):
    rows = pl.read_csv(real)
    more = rows.vstack(rows.head(1).with_columns(ward=pl.lit("Rare")))
    for name, frame in {"with": more, "without": rows}.items():
        shutil.rmtree("wards", ignore_errors=True)
        frame.write_csv(real)
        for (ward,), part in frame.group_by("ward"):
            Path(f"wards/ward={ward}").mkdir(parents=True)
            part.write_csv(f"wards/ward={ward}/part.csv")
        ll.fit(data, **PRIVATE).save(name)
    assert saved_sources("with") == saved_sources("without") != ""


def test_a_model_file_holds_no_path(real):
    ll.fit(real.resolve(), "copula").save("model")
    assert Path.cwd().name.encode() not in Path("model").read_bytes()
    assert b"real.csv" not in Path("model").read_bytes()


def test_a_sqlite_file_is_not_changed_by_another_name(real):
    """SQLite writes in place, so a hard link would change the source as well."""
    ll.fit(real, "copula").write("real.db")
    ll.fit("real.db", tables="real", **PRIVATE).save("model")
    assert "is the source" in refused("sample model -o real.db --replace")

    Path("data/inner").mkdir()
    Path("link").symlink_to("data/inner")
    before = Path("real.db").read_bytes()
    for _ in range(2):  # this is data/real.db, though its text simplifies to real.db
        assert run("sample model -o link/../real.db --replace").exit_code == 0
    assert Path("real.db").read_bytes() == before

    Path("hard.db").hardlink_to("real.db")
    assert "hard link" in refused("sample model -o hard.db --replace")


def test_two_tables_do_not_share_a_file_through_a_link(real):
    Path("fake").mkdir()
    Path("fake/orders.parquet").symlink_to("customers.parquet")
    assert "cannot share a file" in refused("example --related -n 20 -o fake")


def test_a_file_that_appears_during_the_work_is_kept(real):
    table = io.read(real)
    output = io.Output.of("fake", {"real": table.layout})
    shutil.copytree("data", "fake")
    with pytest.raises(ll.LookalikeError, match="already exists"):
        output.write({"real": [table]})


def test_parts_and_checkpoints_leave_a_folders_files_alone(real, hasty):
    before = contents()
    model = ll.fit(real, hasty, checkpoints="data")
    with pytest.raises(ll.LookalikeError, match="new or empty"):
        model.write_parts("data")
    assert contents() == before
    Path("empty").mkdir()
    Path("link").symlink_to("empty")
    model.write_parts("link", 7)
    assert pl.read_parquet("empty").height == 7
