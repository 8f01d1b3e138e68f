"""Unique combinations in a single table: finding them, and keeping them in samples."""

import datetime as dt
from itertools import product

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike.data.source import load_table
from lookalike.rules import Evidence
from lookalike.rules.unique import unique_combinations

pytestmark = pytest.mark.filterwarnings("ignore::lookalike.Decisions")
PAIR = ("country", "year")


def panel() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    rows = [
        (f"land {chr(97 + c)}", 2000 + y, f"region {c % 3}", round(rng.normal(y, 2), 2))
        for c, y in product(range(15), range(20))
    ]
    return pl.DataFrame(rows, ["country", "year", "region", "income"], orient="row")


def daily() -> pl.DataFrame:
    start, rng = dt.date(2021, 1, 1), np.random.default_rng(0)
    days = pl.date_range(start, start + dt.timedelta(299), eager=True)
    return pl.DataFrame(
        {"day": days, "due": days + pl.Series(rng.integers(1, 30, 300)) * dt.timedelta(1)}
    )


def timetable() -> pl.DataFrame:
    cells = pl.DataFrame(
        list(product("abcdefgh", "vwxyz", range(8))), ["a", "b", "c"], orient="row"
    )
    noise = np.random.default_rng(0).integers(4, size=240)
    return cells.sample(240, seed=0).with_columns(d=noise)


def visits() -> pl.DataFrame:
    rng = np.random.default_rng(0)
    rows = [(f"P{p:04}", v + 1) for p in range(200) for v in range(rng.integers(1, 7))]
    frame = pl.DataFrame(rows, ["patient_id", "visit"], orient="row")
    return frame.with_columns(pulse=rng.normal(70, 9, frame.height).round(2))


def found_in(frame: pl.DataFrame) -> list[tuple[str, ...]]:
    real = load_table(frame).training
    return unique_combinations(Evidence(real.frame, real.schema, real.summaries, real.people))


def is_unique(frame: pl.DataFrame, names: tuple[str, ...] = PAIR) -> bool:
    return frame.select(names).n_unique() == frame.height


@pytest.mark.parametrize(
    ("make", "names"),
    [
        (panel, PAIR),
        (daily, ("day",)),
        (timetable, ("a", "b", "c")),
        (visits, ("patient_id", "visit")),
    ],
)
def test_a_combination_is_found_and_kept_in_each_stretch(make, names):
    real = make()
    assert found_in(real) == [names]
    model = ll.fit(real, "copula", seed=0)
    rows = model.sample(3 * real.height, seed=1)
    assert rows.height == 3 * real.height
    assert all(is_unique(part, names) for part in rows.iter_slices(real.height))
    assert rows.head(50).equals(model.sample(50, seed=1))
    assert not any(rule.is_broken(rows).any() for rule in model.plan.rules)
    ours, theirs = (own[names[-1]].to_physical().to_numpy() for own in (rows, real))
    assert abs(ours.mean() - theirs.mean()) < 0.1 * theirs.std()


def test_a_few_typos_do_not_hide_a_combination_but_many_repeats_do():
    assert found_in(pl.concat([panel(), panel().head(6)])) == [PAIR]
    assert found_in(pl.concat([panel(), panel().head(30)]).drop("income")) == []


@pytest.mark.parametrize("rows", [40, 300, 3_000])
def test_nothing_is_found_in_independent_columns(rows):
    rng = np.random.default_rng(rows)
    sizes = np.geomspace(2, rows**2, 25).astype(int)
    assert (
        found_in(
            pl.DataFrame({f"x{n}": rng.integers(size, size=rows) for n, size in enumerate(sizes)})
        )
        == []
    )


def test_a_declared_combination_holds_until_it_runs_out(tmp_path):
    ll.fit(panel().sample(200, seed=0), "copula", schema={"unique": [PAIR]}).save(tmp_path / "m")
    model = ll.load(tmp_path / "m")
    rows = pl.concat(model.batches(280, size=64, seed=0))
    assert rows.height == 280
    assert is_unique(rows)
    model.write_parts(tmp_path / "parts", 280, seed=0)
    assert pl.read_parquet(tmp_path / "parts").equals(rows)
    assert model.quantile("year", 0.5) == pytest.approx(2010, abs=2)
    with pytest.raises(ll.LookalikeError, match=r"'country'.*'year'.*only 300"):
        model.sample(301, seed=0)


def test_conditions_and_shares_hold_beside_a_combination():
    model = ll.fit(panel(), "copula", seed=0)
    rows = model.sample(200, where="year >= 2015", seed=0)
    assert rows["year"].min() == 2015
    assert is_unique(rows.head(75))
    rows = model.sample(600, shares={"region": {"region 0": 0.7}}, seed=0)
    assert (rows["region"] == "region 0").mean() == pytest.approx(0.7, abs=0.03)


def test_identifiers_have_no_holes():
    real = panel().with_row_index("row_id", 1)
    ids = ll.fit(real, "copula", seed=0).sample(700, seed=0)["row_id"]
    assert ids.n_unique() == ids.max() - ids.min() + 1 == 700


def test_a_declared_combination_holds_under_a_guarantee():
    columns = {
        "country": {"levels": panel()["country"].unique().sort().to_list()},
        "year": {"bounds": [2000, 2019], "decimals": 0},
    }
    model = ll.fit(
        panel().select(PAIR), "mst", epsilon=5, schema={"columns": columns, "unique": [PAIR]}
    )
    assert is_unique(model.sample(150, seed=0))


def test_what_inspect_found_never_makes_a_sample_fail():
    schema = ll.inspect(panel())
    assert schema.unique == [PAIR]
    with pytest.warns(ll.Decisions, match="each stretch of about 300 rows: country, year"):
        model = ll.fit(panel(), "copula", schema=schema, seed=0)
    assert model.sample(700, seed=0).equals(ll.fit(panel(), "copula", seed=0).sample(700, seed=0))
    assert ll.inspect(panel(), schema={"find_rules": False}).unique == []


def test_a_declaration_that_the_real_rows_break_is_refused():
    with pytest.raises(ll.LookalikeError, match="Many rows agree in 'region', 'year'"):
        ll.fit(panel(), "copula", schema={"unique": [["region", "year"]]})
