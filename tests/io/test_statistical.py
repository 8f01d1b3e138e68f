"""SPSS, Stata and SAS files, checked with pyreadstat's own conversions and with pandas."""

import warnings
from datetime import date, datetime, time, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

import lookalike as ll
from lookalike import LookalikeError, Notice, io
from lookalike.data import load_table

ROWS = 120
JOBS = {1: "Nurse", 2: "Clerk", 3: "Astronaut", 4: "Unheld", 9: "No answer"}


@pytest.fixture
def survey(tmp_path, rng):
    frame = pl.DataFrame(
        {
            "id": np.arange(ROWS) + 100.0,
            "job": [3.0, None, *[9.0] * 18, *[1.0, 2.0] * 50],
            "hours": [*rng.integers(10, 60, 90), *[998] * 29, 997],
            "born": [date(1980, 1, 1) + timedelta(int(n)) for n in rng.integers(0, 9000, ROWS)],
            "sex": ["f", "m"] * 60,
        }
    )
    pyreadstat.write_sav(
        frame,
        path := tmp_path / "survey.sav",
        file_label="Secret study",
        note="Secret note",
        column_labels={"job": "Occupation", "hours": "Hours a week"},
        variable_value_labels={
            "id": {100 + n: f"Secret name {n}" for n in range(ROWS)},
            "job": JOBS,
            "hours": {998: "Refused", 997: "Secret reason"},
            "sex": {"f": "Female", "m": "Male"},
        },
        missing_ranges={"job": [9], "hours": [{"lo": 990, "hi": float("inf")}]},
        variable_measure={"job": "nominal", "hours": "scale"},
        variable_format={"born": "EDATE10", "hours": "F3.0"},
    )
    return path


def write(table, path):
    """Write a table, and return its notices as one text."""
    with warnings.catch_warnings(record=True, action="always") as notices:
        io.write(table, path)
    return "\n".join(str(notice.message) for notice in notices)


def test_labels_decide_the_kind_and_the_missing_codes(survey):
    real = load_table(survey)
    kinds = [real.schema.column(name).kind for name in ("id", "job", "hours")]
    assert kinds == ["identifier", "category", "number"]
    assert real.frame["hours"].max() < 60
    assert set(real.frame["hours.code"]) == {"value", "998"}


def test_a_sample_keeps_the_metadata_but_no_rare_label(survey, tmp_path):
    ll.fit(survey, "copula", seed=0).save(tmp_path / "model")
    ll.load(tmp_path / "model").write(out := tmp_path / "out.zsav", 200, seed=0)
    frame, found = pyreadstat.read_sav(out, user_missing=True, output_format="polars")
    assert found.variable_value_labels == {
        "job": {1: "Nurse", 2: "Clerk", 9: "No answer"},
        "hours": {998: "Refused"},
        "sex": {"f": "Female", "m": "Male"},
    }
    assert found.column_labels == [None, "Occupation", "Hours a week", None, None]
    assert found.missing_ranges["job"] == [{"lo": 9, "hi": 9}]
    assert found.missing_ranges["hours"][0]["hi"] > 1e308
    assert [found.variable_measure[name] for name in ("job", "hours")] == ["nominal", "scale"]
    assert [found.original_variable_types[n] for n in ("born", "hours")] == ["EDATE10", "F3.0"]
    assert (found.notes, found.file_label) == ([], None)
    assert set(frame["job"].drop_nulls()) == {1, 2, 9}
    stored = (tmp_path / "model").read_bytes()
    assert b"Nurse" in stored
    assert not any(word in stored for word in (b"Secret", b"Astronaut", b"Unheld"))


def test_sequences_keep_the_labels_of_their_index_and_constants(tmp_path, rng, hasty):
    person, wave = np.divmod(np.arange(90), 3)
    frame = pl.DataFrame({"id": person, "wave": wave, "arm": person % 2, "x": rng.normal(size=90)})
    labels = {"wave": {0: "Before", 1: "During", 2: "After"}, "arm": {0: "Placebo", 1: "Drug"}}
    names = {"id": {n: f"Name {n}" for n in range(30)}}
    pyreadstat.write_dta(frame, path := tmp_path / "t.dta", variable_value_labels=labels | names)
    ll.fit(path, hasty, sequence_key="id", sequence_index="wave").write(tmp_path / "out.dta")
    assert pyreadstat.read_dta(tmp_path / "out.dta")[1].variable_value_labels == labels


def test_spss_codes_become_extended_missing_values_in_stata(survey, tmp_path):
    notices = write(io.read(survey), out := tmp_path / "out.dta")
    assert "'9 to .a in job', '997 to .a in hours', '998 to .b in hours'" in notices
    assert "no labels for text" in notices
    hours = pd.read_stata(out, convert_missing=True, convert_categoricals=False)["hours"]
    assert list(map(str, hours[-2:])) == [".b", ".a"]
    labels = pyreadstat.read_dta(out, user_missing=True)[1].variable_value_labels
    assert labels["hours"] == {"a": "Secret reason", "b": "Refused"}


def test_extended_missing_values_stay_apart_only_where_a_format_can_declare_them(tmp_path):
    values = [1.5, "r", None, "d"]
    pyreadstat.write_dta(
        pl.DataFrame({"x": pl.Series(values, dtype=pl.Object)}),
        path := tmp_path / "in.dta",
        missing_user_values={"x": ["d", "r"]},
        variable_value_labels={"x": {"r": "Refused"}},
    )
    table = io.read(path)
    assert table.frame["x"].n_unique() == 4
    assert not write(table, tmp_path / "out.dta")
    read, found = pyreadstat.read_dta(tmp_path / "out.dta", user_missing=True, output_format="dict")
    assert (read["x"], found.variable_value_labels) == (values, {"x": {"r": "Refused"}})
    write(table, tmp_path / "out.sav")
    assert "plain missing values" in write(table, tmp_path / "out.xpt")
    for frame in (
        pyreadstat.read_sav(tmp_path / "out.sav", output_format="polars")[0],
        pyreadstat.read_xport(tmp_path / "out.xpt", output_format="polars")[0],
        io.to_frame(table),
    ):
        assert frame["x"].to_list() == [1.5, None, None, None]


@pytest.mark.parametrize("name", ["sav", "dta", "xport"])
def test_values_and_times_survive(tmp_path, name):
    frame = pl.DataFrame(
        {
            "n": [1, None, 2**40],
            "x": [0.5, -1.25, None],
            "text": ["Łódź", None, "x" * 3_000],
            "day": [date(1899, 12, 31), None, date(2024, 2, 29)],
            "moment": [datetime(1950, 1, 2, 3, 4, 5), datetime(2024, 1, 1, 0, 0, 0, 500_000), None],
            "clock": [time(0, 0), time(23, 59, 59), None],
            "span": [timedelta(hours=49), timedelta(seconds=-1), None],
        }
    )
    io.write(io.read(frame), path := tmp_path / f"t.{name.replace('xport', 'xpt')}")
    assert_frame_equal(io.read(path).frame, frame)
    theirs = getattr(pyreadstat, f"read_{name}")(path, output_format="dict")[0]
    assert all(theirs[own] == frame[own].to_list() for own in ("day", "moment", "clock"))


def test_an_old_stata_file_with_its_own_date_format(tmp_path):
    frame = pd.DataFrame({"x": np.float32([0.1]), "city": ["Köln"], "day": [datetime(2001, 2, 3)]})
    frame.to_stata(path := tmp_path / "t.dta", write_index=False, convert_dates={"day": "td"})
    path.write_bytes(path.read_bytes().replace(b"%td" + bytes(10), b"%tdDD/NN/CCYY"))
    with pytest.warns(Notice, match="read as cp1252"):
        assert io.read(path).frame.rows() == [(0.1, "Köln", date(2001, 2, 3))]
    assert io.read(io.encoded(path, "cp1251")).frame["city"][0] == "Kцln"


def test_a_sas_data_set_is_read_and_its_folder_gets_a_transport_file(tmp_path):
    frame = pl.DataFrame({"age": [30, 41], "day": [date(2020, 1, 1), None]})
    pyreadstat.write_sas7bdat(frame, path := tmp_path / "dm.sas7bdat", column_labels=["Age", None])
    table = io.read(path)
    assert_frame_equal(table.frame, frame)
    io.write(table, out := io.destination(tmp_path / "out", table, [], replace=False))
    assert out.name == "dm.xpt"
    with pd.read_sas(out, iterator=True) as reader:
        assert (reader.fields[0]["label"], list(reader.read()["age"])) == (b"Age", [30, 41])


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("sav", ["a_b_2", "a_b", "A_B_3", "v_2nd", "v_with", "größe", "y" * 40]),
        ("dta", ["a_b_2", "a_b", "A_B", "v_2nd", "v_with", "größe", "y" * 32]),
        ("xpt", ["a_b_2", "a_b", "A_B_3", "v_2nd", "with", "gr_e", "y" * 32]),
    ],
)
def test_names_are_made_valid_and_kept_as_labels(tmp_path, suffix, expected):
    names = ["a (b)", "a_b", "A B", "2nd", "with", "größe", "y" * 40]
    table = io.read(pl.DataFrame(dict.fromkeys(names, [1])))  # noqa: RUF024
    path = tmp_path / f"t.{suffix}"
    assert "'2nd to v_2nd'" in write(table, path)
    variables = io.read(path).layout.variables
    assert list(variables) == expected
    assert [own.label or name for name, own in variables.items()] == names


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_other_dtypes_become_numbers_or_text(tmp_path, suffix):
    frame = pl.DataFrame({"small": np.uint8([200]), "huge": 2**53 + 1, "flag": True})
    io.write(io.read(frame), path := tmp_path / f"t.{suffix}")
    assert io.read(path).frame.rows() == [(200, "9007199254740993", 1)]


def test_a_value_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(LookalikeError, match="'x' has a number beyond"):
        io.write(io.read(pl.DataFrame({"x": [1e100]})), tmp_path / "t.xpt")
    assert not list(tmp_path.iterdir())
