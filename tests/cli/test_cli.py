"""The command, as a user meets it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

import lookalike as ll
from lookalike import io
from lookalike.cli.app import app

HASTY = "--set epochs=0.2"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ll.example_table(400).write_csv("stays.csv")
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False)


def test_synth_writes_the_table_and_says_how_good_and_safe_it_is(run):
    result = run("synth stays.csv -o out.csv")
    real, out = pl.read_csv("stays.csv"), pl.read_csv("out.csv")
    assert (result.exit_code, result.stdout) == (0, "")
    assert (out.schema, out.height) == (real.schema, 400)
    for expected in (
        "Detection AUC",
        "all 400 real rows",
        "Made anew: patient_id",
        "diet 0.",
    ):
        assert expected in result.stderr


def test_a_small_table_has_no_holdout_and_says_so(run):
    run("example -o small.csv -n 30")
    assert "too small to hold rows out" in run("synth small.csv -o out.csv").stderr


def test_only_data_goes_to_stdout_and_a_seed_repeats_it(run):
    first, second = (run(f"synth stays.csv -o - -n 3 --seed 1 {HASTY}").stdout for _ in range(2))
    assert first == second
    assert pl.read_csv(first.encode()).shape == (3, 14)


def test_inspect_fit_and_sample(run, tmp_path):
    assert "ward -> site" in run("inspect stays.csv").stdout
    run("inspect stays.csv -o schema.yaml")
    run(f"fit stays.csv -o m.lookalike --schema schema.yaml {HASTY}")
    run("sample m.lookalike -o out.parquet -n 9 --seed 2")
    assert pl.read_parquet("out.parquet").equals(ll.load("m.lookalike").sample(9, seed=2))
    run("sample m.lookalike -o folder")
    assert pl.read_csv(tmp_path / "folder" / "stays.csv").height == 400


def test_a_time_limit_is_reported(run):
    assert "time limit cut" in run("synth stays.csv -o out.csv --time-limit 0.00001s").stderr


def test_column_names_are_not_markup(run, people):
    people(100, **{"[/red]\x1b[2J id": range(100)}).write_csv("odd.csv")
    assert "Made anew: [/red] [2J id" in run(f"synth odd.csv -o out.csv {HASTY}").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("synth absent.csv -o out.csv", "absent.csv does not exist"),
        ("synth stays.csv -o stays.csv", "is an input"),
        ("synth stays.csv -o .", "is an input"),
        ("fit stays.csv -o stays.csv", "is an input"),
        ("inspect stays.csv -o stays.csv", "is an input"),
        ("example -o stays.csv", "already exists"),
        ("synth stays.csv -o absent/out.csv", "there is no folder absent"),
        ("synth stays.csv -o stays.csv/out.csv", "there is no folder"),
        ("synth stays.csv -o out.doc", "unknown suffix"),
        ("fit stays.csv -o /dev/null", "not a regular file"),
        ("synth stays.csv -o out.csv --schema absent.yaml", "Cannot read the schema"),
        (
            "synth stays.csv -o out.csv --set depth=3",
            "takes 'networks', 'width', 'epochs', 'batch_size'",
        ),
        ("synth stays.csv -o out.csv --set width=0", "width: Input should be greater"),
        ("synth stays.csv -o out.csv --set width", "KEY=VALUE"),
        ("sample stays.csv -o out.csv", "not a lookalike model"),
        ("sample absent -o out.csv", "no model file"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line)
    assert result.exit_code == 2
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), ll.LookalikeError)],
)
def test_a_failed_write_keeps_the_old_file(saved, tmp_path, failure, raised):
    path = saved("old")

    def write_half():
        with io.replacing(path) as scratch:
            scratch.write_text("ne")
            raise failure

    with pytest.raises(raised):
        write_half()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_terminal_shows_progress_and_ctrl_c_stops_cleanly(run, tmp_path):
    screen, terminal = pytest.importorskip("pty").openpty()
    line = "synth stays.csv -o out.csv -n 100000000"
    process = subprocess.Popen(
        [sys.executable, "-m", "lookalike", *line.split()],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    os.close(terminal)
    shown = b""
    while b"Sampling" not in shown:
        shown += os.read(screen, 4096)
    process.send_signal(signal.SIGINT)
    while b"Interrupted" not in shown:
        shown += os.read(screen, 4096)
    assert process.wait() == 130
    os.close(screen)
    assert b"Learning" in shown
    assert b"Traceback" not in shown
    assert [path.name for path in tmp_path.iterdir()] == ["stays.csv"]


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "lookalike", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "polars", "pydantic", "torch"})


def test_synth_with_a_report(run):
    result = run("synth stays.csv -o out.csv --method copula --target ward --report report.json")
    found = json.loads(Path("report.json").read_text())
    assert (result.exit_code, found["rows"]["real"]) == (0, 400)
    assert found["metrics"]["kolmogorov"]["value"] < 0.1


def test_evaluate_writes_each_report(run):
    for seed, name in enumerate(("fresh", "holdout"), 1):
        ll.example_table(400, seed).write_csv(f"{name}.csv")
    result = run("evaluate stays.csv fresh.csv --holdout holdout.csv -o r.html -o r.json")
    assert (result.exit_code, "Privacy   pass" in result.stdout) == (0, True)
    assert "<svg" in Path("r.html").read_text("utf-8")
    piped = run("evaluate stays.csv fresh.csv --holdout holdout.csv -o -")
    assert json.loads(piped.stdout) == json.loads(Path("r.json").read_text("utf-8"))


def test_compare_mask_and_quiz(run):
    compared = run("compare stays.csv --method condensation --dial k=2,20 -o c.json")
    assert "condensation k=20" in compared.stdout
    masked = run(
        "mask stays.csv --method mondrian --set k=50 --quasi age --quasi sex -o masked.csv"
    )
    assert "not synthetic" in masked.stderr
    assert pl.read_csv("masked.csv").group_by("age", "sex").len()["len"].min() >= 50
    assert "contains real rows" in run("quiz stays.csv masked.csv -o quiz.html").stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit stays.csv -o model --method smote", "no model that is safe to save"),
        ("synth stays.csv -o out.csv --report report.pdf", "Use .html or .json"),
        ("synth stays.csv -o out.csv --method distvae --set beta=-1", "greater than 0"),
        ("evaluate stays.csv stays.csv -o nowhere/r.html", "no folder nowhere"),
        ("compare stays.csv --dial beta", "--dial takes KEY=VALUE"),
        ("mask stays.csv -o stays.csv", "is an input"),
    ],
)
def test_a_refusal_writes_nothing(run, line, message):
    result = run(line)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["stays.csv"]


def test_conditions_shares_and_imputation(run):
    run(f"fit stays.csv -o model {HASTY}")
    arguments = [
        "sample",
        "model",
        "-o",
        "out.csv",
        "-n",
        "50",
        "--where",
        "age >= 65",
        "--share",
        "sex = F: 80%",
    ]
    assert CliRunner().invoke(app, arguments).exit_code == 0
    rows = pl.read_csv("out.csv")
    assert (rows["age"] >= 65).sum() == rows.height == 50
    assert (rows["sex"] == "F").sum() == 40
    for out in ("filled.csv --draws 2", "filled.parquet"):
        assert run(f"impute model stays.csv -o {out}").exit_code == 0
    real, first, second = (pl.read_csv(f"{name}.csv") for name in ("stays", "filled-1", "filled-2"))
    assert first.drop("systolic").equals(real.drop("systolic"))
    assert not first.equals(second)
    assert pl.read_parquet("filled.parquet")["systolic"].count() == 400 > real["systolic"].count()


def test_what_sdv_metadata_leaves_out_is_said(run):
    columns = {"patient_id": {"sdtype": "id", "regex_format": "P[0-9]{6}"}}
    Path("metadata.json").write_text(json.dumps({"columns": columns}))
    result = run("inspect stays.csv --schema metadata.json")
    assert "Not imported from SDV: the regex_format of 'patient_id'" in result.stderr


def test_a_private_synthesis_from_the_template(run):
    ll.example_table(4000).select("age", "ward").write_csv("two.csv", separator=";")
    template = run("inspect two.csv --template").stdout
    assert "Maternity" not in template
    Path("schema.yaml").write_text(template)
    assert (
        "kind of 'age', 'ward'"
        in run("synth two.csv -o out.csv --schema schema.yaml --epsilon 5").stderr
    )
    Path("schema.yaml").write_text(
        template.replace("age: {kind: }", "age: {kind: number}").replace(
            "{kind: }", "{kind: category}"
        )
    )
    result = run("synth two.csv -o out.csv --schema schema.yaml --epsilon 5 --report report.html")
    assert "epsilon 5 and delta 1e-09, for one row" in result.stderr
    assert "outside the guarantee" in Path("report.html").read_text("utf-8")
    assert pl.read_csv("out.csv", separator=";")["ward"].n_unique() == 4
    run("inspect two.csv -o drawn.yaml")
    assert (
        "drawn from the data" in run("fit two.csv -o model --schema drawn.yaml --epsilon 5").stderr
    )


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_under_stdout_gets_one_line():
    with Path("/dev/full").open("wb") as full:
        line = [sys.executable, "-m", "lookalike", "example", "-n", "5", "-o", "-"]
        result = subprocess.run(line, stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2
    assert result.stderr == b"Error: Cannot write the output: No space left on device.\n"


def test_a_schema_on_stdout_is_utf8_in_any_terminal(saved):
    path = saved("나이\n" + "31\n32\n" * 9)
    result = CliRunner(charset="cp1252").invoke(app, ["inspect", str(path)])
    assert "나이".encode() in result.stdout_bytes
