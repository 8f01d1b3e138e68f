"""Reading the rules of model files of formats 2 and 3, which had a class for each form of rule."""

from collections.abc import Iterator, Mapping
from typing import Any

from lookalike.rules.derived import Derived, Offset
from lookalike.rules.grid import Grid
from lookalike.rules.language import Expression, call, chained, column, constant
from lookalike.rules.restriction import Restriction, Statement
from lookalike.rules.search.times import is_a_date
from lookalike.schema.model import quoted

Description = dict[str, Any]
DATE, AS_THE_SOURCE = ["Date"], ["Null"]  # dtypes


def with_rules_of_format_4(tables: Mapping[str, Description]) -> Mapping[str, Description]:
    """Rewrite the rules in the description of each table, in place."""
    for table in tables.values():
        if plan := (table.get("learned") or table).get("plan"):
            rules, grids = [], _grids(plan)
            for old in plan["rules"]:
                new = [rule.model_dump(mode="json") for rule in _statements(old, grids)]
                rules += new or [old]
            plan["rules"] = sorted(rules, key=lambda rule: rule["type"] == "restriction")
    return tables


def _grids(plan: Description) -> dict[str, Grid]:
    """Take each column's precision from the rule that sets it, or else from its codec."""
    found = {name: own.get("marginal", {}) for name, own in plan["codecs"].items()}
    for old in plan["rules"]:
        if old["type"] == "order":
            found[old["high" if old["moves_high"] else "low"]] = old["grid"]
        elif "decimals" in old:
            step = 0 if old["decimals"] is None else 10.0 ** -old["decimals"]
            found[old["target"]] = {"decimals": old["decimals"], "step": step}
        elif old["type"] == "calendar":
            found |= {name: {"decimals": 0, "step": 1} for name in (*old["parts"], *old["close"])}
    fields = ("step", "origin", "decimals")
    return {
        n: Grid(**{f: v for f, v in found.get(n, {}).items() if f in fields}) for n in plan["kinds"]
    }


def _statements(old: Description, grids: dict[str, Grid]) -> Iterator[Statement]:
    """Yield the rules that take the place of an old one, or nothing if its class remains."""

    def stated(kind: type[Statement], expression: Expression, **fields: Any) -> Statement:
        own = {name: grids[name] for name in expression.columns if name in grids}
        return kind(expression=expression, grids=own, **fields)

    def computed(
        kind: type[Statement], op: str, target: str, base: Expression, dtype: Any, **fields: Any
    ) -> Statement:
        return stated(kind, call(op, column(target), base), target=target, dtype=dtype, **fields)

    kind, target = old["type"], old.get("target", "")
    if kind == "same":
        yield computed(Derived, "=", target, column(old["source"]), AS_THE_SOURCE)
    elif kind == "formula":
        limit = call(">=", column(target), 0) if old["yielding"] else None
        yield computed(Derived, "=", target, _formula(old), old["dtype"], limit=limit)
    elif kind == "exceeds":
        yield computed(Offset, ">=", target, _formula(old), old["dtype"])
    elif kind == "order":
        moved, high = old["high" if old["moves_high"] else "low"], column(old["high"])
        order = call("<" if old["strict"] else "<=", column(old["low"]), high)
        if old["by_gap"]:
            yield stated(Offset, order, target=moved, dtype=old["dtype"])
        else:
            never = [] if old["never"] is None else [call("=", high, old["never"])]
            yield stated(Restriction, chained("or", [*never, order]), moves=[moved])
    elif kind == "follows":
        causes = call("in", column(old["source"]), *old["causes"])
        same = call("=", call("is", column(target), old["mark"]), causes)
        text = f"{quoted(target)} follows {quoted(old['source'])}"
        yield stated(Restriction, same, moves=[target], shorthand=text)
    elif kind == "calendar":
        date = call("date", *(column(old[part]) for part in ("year", "month", "day")))
        text = f"date of {', '.join(map(str, date.args))}"
        yield stated(Restriction, is_a_date(date), moves=[old["day"]], shorthand=text)
        for name, (part, shift, dtype) in old["parts"].items():
            value = call(part.removesuffix(" from 0").replace(" ", "_"), call("+", date, shift))
            yield computed(Derived, "=", name, call("-", value, 1) if "0" in part else value, dtype)
        end = chained("+", [date, *map(column, old["stay"])])
        yield from (computed(Offset, "near", name, end, DATE) for name in old["close"])


def _formula(old: Description) -> Expression:
    (sign, name), *others = old["terms"]
    firsts = {"-": call("negative", column(name)), "/": call("/", 1, column(name))}
    formula = firsts.get(sign, column(name))
    for sign, name in others:
        formula = call(sign, formula, column(name))
    return call("+", formula, constant(old["constant"])) if old["constant"] else formula
