"""Tables that are not held whole, samples in batches, and fits that are cut off."""

import gzip
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

import lookalike as ll
from lookalike import io
from lookalike.cli.app import app
from lookalike.data import Source, streaming
from lookalike.io import files, parquet
from lookalike.models import checkpoints

ROWS = 200_000


@pytest.fixture
def thinning(monkeypatch):
    """A fortieth of the rows are held."""
    limits = {"HELD_CELLS": 25_000, "PILOT_CELLS": 20_000, "FEWEST_HELD": 1}
    for name, value in limits.items():
        monkeypatch.setattr(streaming, name, value)
    monkeypatch.setattr(files, "WHOLE_BYTES", 0)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 150_000)


@pytest.fixture(scope="module")
def long():
    """Sorted by its label. Six rows have a scarce level, and four have one that is too rare."""
    rng = np.random.default_rng(0)
    label = np.arange(ROWS) >= 0.7 * ROWS
    kind = rng.choice(["plain", "usual"], ROWS).astype(object)
    kind[::20_000] = ["scarce"] * 6 + ["secret"] * 4
    late = pl.Series(rng.integers(9, size=ROWS)).set(pl.Series(~label), None)
    x = (rng.normal(size=ROWS) + 2 * label).round(3)
    return pl.DataFrame(
        {
            "id": np.arange(ROWS) + 100_001,
            "label": label,
            "x": x,
            "kind": kind.tolist(),
            "late": late,
        }
    )


def saved_as(form, table, folder):
    if form == "csv":
        text = "Export\n\n" + table.write_csv(separator=";", decimal_comma=True)
        (folder / "t.csv.gz").write_bytes(gzip.compress(text.encode(), 1))
        return folder / "t.csv.gz"
    if form == "partitioned":
        table.with_columns(pl.col("label").cast(pl.Int64)).write_parquet(
            folder / "t", partition_by="label"
        )
        return folder / "t"
    if form == "database":
        io.Output.of(folder / "t.db", {}).write({"table": [io.read(table)]})
        return folder / "t.db"
    for number, part in enumerate(table.iter_slices(70_000)):
        part.write_parquet(folder / f"t{number}.parquet")
    return folder / "t*.parquet" if form == "glob" else folder


@pytest.mark.parametrize("form", ["csv", "glob", "folder", "partitioned", "database"])
def test_a_long_table_is_counted_whole_and_learned_from_a_fair_sample(
    long, thinning, tmp_path, form
):
    model = ll.fit(
        saved_as(form, long, tmp_path), seed=0, tables="table" if form == "database" else None
    )
    codec = model.plan.codecs["kind"]
    assert model.plan.rows == ROWS
    assert dict(zip(codec.levels, codec.shares, strict=True))["scarce"] == pytest.approx(
        6 / ROWS, rel=0.001
    )
    assert "secret" not in codec.levels
    out = model.sample(20_000, seed=0).with_columns(pl.col("label").cast(pl.Boolean))
    assert out["label"].mean() == pytest.approx(0.3, abs=0.01)
    assert out.filter("label")["x"].mean() == pytest.approx(2, abs=0.15)
    assert out["late"].is_not_null().equals(out["label"])
    assert out["id"].min() > long["id"].max()


@pytest.mark.parametrize("form", ["{}", "${}.50", "{}-01-01"])
def test_a_value_that_the_sample_lacks_is_counted_as_in_memory(thinning, saved, rng, form):
    numbers = 1900 + rng.geometric(0.1, 60_000).clip(max=190)
    cells = [form.format(number) for number in numbers]
    path = saved("x,y\n" + "".join(f"{cell},a\n" for cell in ["NA"] * 9 + cells))
    streamed, whole = (Source(path).load(workers).only for workers in (streaming.Workers(), None))
    assert streamed.frame["x"].n_unique() < whole.frame["x"].n_unique()
    assert streamed.counted["x"].levels.equals(whole.summaries["x"].levels)


def test_a_sample_holds_whole_people_and_counts_them(thinning, tmp_path, rng):
    people = rng.permutation(np.arange(ROWS) // 20)
    drug = np.where(people < 4, "secret", np.where(people < 9, "scarce", "plain"))
    pl.DataFrame({"patient_id": people, "drug": drug}).write_parquet(tmp_path / "t.parquet")
    real = Source(tmp_path / "t.parquet").load(streaming.Workers()).only
    assert real.table.frame.height < ROWS / 10
    assert real.table.frame["patient_id"].unique_counts().median() == 20
    assert real.counted["drug"].common.select("value", "rows").rows() == [
        ("plain", ROWS - 180),
        ("scarce", 100),
    ]


def test_a_level_of_one_row_in_a_million_comes_out_at_its_rate(hasty):
    model = ll.fit(pl.DataFrame({"kind": ["plain"] * 999_995 + ["scarce"] * 5}), hasty, seed=0)
    assert (model.sample(4_000_000, seed=0)["kind"] == "scarce").sum() == pytest.approx(20, abs=13)


def test_faults_in_a_long_file_are_named(long, thinning, tmp_path):
    text = long.write_csv().encode()
    for ending, message in (
        (b"1,2\n", "has 2 cells, but the header has 5"),
        (b"1,true,1,caf\xe9,1\n", "mixes encodings"),
    ):
        (tmp_path / "t.csv").write_bytes(text + ending)
        with pytest.raises(ll.LookalikeError, match=message):
            ll.fit(tmp_path / "t.csv")
    long[:9].write_csv(tmp_path / "a1.csv")
    long[:9].drop("x").write_csv(tmp_path / "a2.csv")
    for pattern, message in (
        ("a*.csv", "only one has 'x'"),
        ("b*.csv", "No file of a table matches"),
    ):
        with pytest.raises(ll.LookalikeError, match=message):
            ll.fit(tmp_path / pattern)


def test_no_file_of_a_glob_is_overwritten(people, hasty, tmp_path):
    for name in "ab":
        people(50).write_csv(tmp_path / f"{name}.csv")
    with pytest.raises(ll.LookalikeError, match="is an input"):
        ll.fit(tmp_path / "*.csv", hasty).write(tmp_path / "b.csv")


@pytest.fixture(scope="module")
def model(hasty):
    return ll.fit(ll.example_table(500), hasty, seed=0)


@pytest.mark.parametrize("request_", [{}, {"where": "age > 60"}, {"balance": "ward"}], ids=str)
def test_the_size_of_a_batch_changes_no_row(model, request_):
    whole = model.sample(20_000, seed=1, **request_)
    assert whole["patient_id"].is_unique().all()
    for size in (999, 8_192, 50_000):
        batches = list(model.batches(20_000, size=size, seed=1, **request_))
        assert len(batches) == -(-20_000 // size)
        assert pl.concat(batches).equals(whole)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.parquet", "t.jsonl", "t.xlsx", "t.db"])
def test_every_format_is_written_in_batches(model, tmp_path, name):
    model.write(tmp_path / name, 2_500, size=1_000, seed=1)
    read = (
        Source(tmp_path / name, tables="table" if name == "t.db" else None).load().only.table.frame
    )
    expected = model.sample(2_500, seed=1)
    assert read.select("patient_id", "admitted", "total_cost").equals(
        expected.select("patient_id", "admitted", "total_cost")
    )


@pytest.mark.parametrize("size", [{"rows": 10**23}, {"scale": 1e308}], ids=str)
def test_an_absurd_size_is_refused_at_once(model, tmp_path, size):
    with pytest.raises(ll.LookalikeError, match="limit of 1,000,000,000,000"):
        model.write(tmp_path / "t.csv", **size)


def test_parts_hold_the_same_rows(model, tmp_path):
    model.write_parts(tmp_path / "parts", 40_000, seed=1)
    assert io.read(tmp_path / "parts").frame.equals(model.sample(40_000, seed=1))
    with pytest.raises(ll.LookalikeError, match="new or empty"):
        model.write_parts(tmp_path / "parts")


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.db", "folder"])
def test_a_full_disk_leaves_no_output(model, tmp_path, name):
    resource = pytest.importorskip("resource")
    model.save(tmp_path / "model")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        result = CliRunner().invoke(
            app, ["sample", str(tmp_path / "model"), "-o", str(tmp_path / name), "-n", "30000"]
        )
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (result.exit_code, f"Cannot write {tmp_path / name}" in result.stderr) == (2, True)
    assert ".partial" not in result.stderr
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["model"]


def test_a_killed_fit_goes_on_to_the_same_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ll.example_table(1_500).write_csv("t.csv")
    script = """if True:
        import os, lookalike as ll
        from lookalike.models import checkpoints
        checkpoints.INTERVAL = 0
        kill = lambda done: done > 0.3 and os.kill(os.getpid(), 9)
        ll.fit("t.csv", checkpoints="model.checkpoints", progress=kill)"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    seed = checkpoints.Checkpoints.at(tmp_path / "model.checkpoints", "").seed
    assert CliRunner().invoke(app, ["fit", "t.csv", "-o", "model"]).exit_code == 0
    assert ll.load("model").sample(seed=0).equals(ll.fit("t.csv", seed=seed).sample(seed=0))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "t.csv"]


@pytest.mark.parametrize(
    "method",
    [ll.Autoregressive(networks=1), ll.CTGAN(steps=20, batch_size=20)],
    ids=lambda m: m.name,
)
def test_only_the_same_fit_of_the_same_rows_is_taken_up(people, tmp_path, monkeypatch, method):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    table, other = people(300), people(300)

    def first_progress(rows, stop_at):
        seen = []

        def progress(done):
            seen.append(done)
            if done >= stop_at:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            ll.fit(rows, method, seed=0, checkpoints=tmp_path, progress=progress)
        return seen[0]

    assert first_progress(table, 0.5) < 0.2
    assert first_progress(table, 0) > 0.5
    assert first_progress(other, 0) < 0.2


def test_fine_tuning_keeps_what_was_learned_and_follows_the_new_rows(rng):
    def table(rows, shift, levels):
        kind, x = rng.integers(len(levels), size=rows), rng.normal(size=rows)
        y = np.sin(2 * x) + 2 * (kind == 1) + rng.normal(0, 0.2, rows)
        return pl.DataFrame(
            {
                "kind": np.array(levels)[kind],
                "x": x + shift,
                "y": y,
                "side": np.where(kind == 1, x > 0, x < 0),
            }
        )

    earlier, new = (
        ll.fit(table(8_000, 0, ["a", "b", "c"]), seed=0),
        table(2_600, 50, ["c", "b", "a", "new"]),
    )
    brief = ll.Autoregressive(epochs=0.2)
    tuned, afresh = (ll.fit(new, brief, start=start, seed=0) for start in (earlier, None))
    unseen = table(2_000, 50, ["c", "b", "a"])
    assert tuned.log_prob(unseen).mean() > afresh.log_prob(unseen).mean() + 0.5
    out = tuned.sample(4_000, seed=0)
    assert (out["x"].mean(), (out["kind"] == "new").mean()) == pytest.approx((50, 0.25), abs=0.1)
    with pytest.raises(ll.LookalikeError, match="only one of them has 'y'"):
        ll.fit(new.drop("y"), start=earlier)
    with pytest.raises(ll.LookalikeError, match="takes the default method"):
        ll.fit(new, "copula", start=earlier)
