"""SDV's metadata and constraints as a schema."""

import json

import polars as pl
import pytest

import lookalike as ll
from lookalike.schema import Schema, load_schema

TABLE = {
    "primary_key": "id",
    "columns": {
        "id": {"sdtype": "id"},
        "mail": {"sdtype": "email", "pii": True},
        "city": {"sdtype": "city", "pii": False},
        "iban": {"sdtype": "iban"},
        "plan": {"sdtype": "categorical", "order": ["free", "pro"]},
        "day": {"sdtype": "datetime", "datetime_format": "%d/%m/%Y"},
        "net fee": {"sdtype": "numerical", "computer_representation": "Int32"},
    },
}
COLUMNS = {
    "id": {"kind": "identifier"},
    "mail": {"kind": "personal", "detail": "email"},
    "city": {"kind": "category"},
    "iban": {"kind": "personal"},
    "plan": {"kind": "category"},
    "day": {"kind": "time", "format": "%d/%m/%Y"},
    "net fee": {"kind": "number", "decimals": 0},
}


@pytest.mark.parametrize(
    "metadata",
    [TABLE, {"tables": {"other": {"columns": {"x": {"sdtype": "id"}}}, "owners": TABLE}}],
    ids=["single", "several"],
)
def test_metadata(metadata, saved):
    path = saved(json.dumps(metadata), "metadata.json")
    assert load_schema(path, "file", list(COLUMNS)).columns == Schema(columns=COLUMNS).columns


def test_metadata_from_before_version_1():
    fields = {
        "n": {"type": "numerical", "subtype": "integer"},
        "who": {"type": "categorical", "pii": True, "pii_category": "name"},
    }
    expected = {
        "n": {"kind": "number", "decimals": 0},
        "who": {"kind": "personal", "detail": "name"},
    }
    assert load_schema({"fields": fields}).columns == Schema(columns=expected).columns


def constraint(kind, **parameters):
    return {"class_name": kind, "parameters": parameters}


def test_constraints_are_carried_over_or_named(saved):
    constraints = [
        constraint("Inequality", low_column_name="a", high_column_name="net fee"),
        constraint("Range", low_column_name="a", middle_column_name="b", high_column_name="c"),
        constraint("FixedCombinations", column_names=["city", "plan"]),
        constraint("OneHotEncoding", column_names=["x", "y"]),
        constraint("FixedIncrements", column_name="net fee", increment_value=5),
        {"constraint_class": "Positive", "constraint_parameters": {"column_name": "net fee"}},
        constraint("ScalarInequality", column_name="net fee", relation="<=", value=90),
        constraint("Inequality", table_name="other", low_column_name="p", high_column_name="q"),
        constraint("Unique", column_names=["a", "b"]),
        constraint("ColumnFormula", module="os", function="abort"),
    ]
    sources = [
        TABLE | {"sequence_key": "id", "sequence_index": "day"},
        saved(json.dumps(constraints), "c.json"),
    ]
    with pytest.warns(UserWarning, match="Not imported from SDV") as notices:
        schema = load_schema(sources, "table", list(COLUMNS))
    assert schema.rules == [
        "a <= `net fee`",
        "a < b",
        "b < c",
        "combinations of city, plan",
        "one of x, y",
    ]
    fee = schema.columns["net fee"]
    assert (fee.bounds, fee.step, fee.decimals, schema.sequence_key) == ((0, 90), 5, 0, "id")
    said = " ".join(str(notice.message) for notice in notices)
    assert all(word in said for word in ("Unique on 'a', 'b'", "ColumnFormula"))


def test_a_strict_bound_is_kept_at_the_precision_of_each_column(rng):
    units = rng.integers(0, 9, 400)
    tiny = rng.uniform(1e-6, 2e-6, 400)
    table = pl.DataFrame({"tiny": tiny, "whole": units, "cents": rng.permutation(units) / 100})
    schema = [constraint("Positive", column_name=c.name, strict_boundaries=True) for c in table]
    made = ll.fit(table, ll.Copula(), schema=schema, seed=0).sample(seed=0)
    assert made["tiny"].std() == pytest.approx(tiny.std(), rel=0.2)
    assert (made["whole"].min(), made["cents"].min()) == (1, 0.01)


def test_strict_bounds_exclude_their_own_values_at_a_known_precision():
    strict = constraint("ScalarRange", column_name="x", low_value=0, high_value=0.3)
    schema = load_schema([[strict], {"columns": {"x": {"decimals": 2}}}])
    assert schema.columns["x"].span == (0.01, 0.29)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"tables": {"a": TABLE, "b": TABLE}}), "the tables 'a', 'b'"),
        (json.dumps([constraint("Inequality", low="a")]), "not in any form that SDV writes"),
        ("{", "not valid JSON"),
    ],
)
def test_bad_files(content, message, saved):
    with pytest.raises(ll.LookalikeError, match=message):
        load_schema(saved(content, "metadata.json"))
