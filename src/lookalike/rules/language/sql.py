"""Translate an SQL expression into the rule language, with the same three-valued logic."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl
import sqlglot
from sqlglot import exp

from lookalike.errors import LookalikeError
from lookalike.rules.language.evaluator import evaluate
from lookalike.rules.language.expression import Expression, call, chained, column, constant
from lookalike.rules.language.rows import Rows

Node = exp.Expr
# The nodes whose arguments are those of one of our operators or functions, in the same order
SAME: dict[type[Node], str] = {
    exp.EQ: "=", exp.NEQ: "!=", exp.LT: "<", exp.LTE: "<=", exp.GT: ">", exp.GTE: ">=",
    exp.Is: "is", exp.NullSafeEQ: "is", exp.Not: "not", exp.Xor: "!=",
    exp.Add: "+", exp.Sub: "-", exp.Mul: "*", exp.Div: "/", exp.IntDiv: "//", exp.Mod: "%",
    exp.Pow: "^", exp.Neg: "negative", exp.Abs: "abs", exp.Sqrt: "sqrt", exp.Ln: "log",
    exp.Exp: "exp", exp.Floor: "floor", exp.Ceil: "ceil", exp.Round: "round",
    exp.Least: "min", exp.Greatest: "max", exp.Coalesce: "coalesce",
    exp.Lower: "lower", exp.Upper: "upper", exp.Length: "length", exp.Trim: "trim",
    exp.DPipe: "join", exp.Concat: "join", exp.Substring: "substring",
    exp.Date: "date", exp.Year: "year", exp.Month: "month", exp.Day: "day",
}  # fmt: skip
PATTERNS = (exp.Like, exp.ILike, exp.Glob, exp.RegexpLike, exp.RegexpILike, exp.RegexpFullMatch)
POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9", "alpha": "a-zA-Z", "digit": "0-9", "lower": "a-z", "upper": "A-Z",
    "space": r"\s", "xdigit": "0-9a-fA-F",
}  # fmt: skip
DAY = 86_400
SECONDS = {"week": 7 * DAY, "day": DAY, "hour": 3_600, "minute": 60, "second": 1}


def from_sql(sql: str, dialect: str, rows: Rows, value: str | None = None) -> Expression:
    """Translate an expression on the columns of some rows, of which VALUE stands for `value`.

    >>> rows = Rows(pl.DataFrame({"mail": ["a@b.org"], "age": [30]}))
    >>> print(from_sql("(mail)::text ~~ '%@%' AND age BETWEEN 0 AND 120", "postgres", rows))
    matches(mail, '(?s)^.*@.*$') and (age >= 0 and age <= 120)
    """
    return _Translator(dialect, rows, value).of(_parsed(sql, dialect))


def columns_in(sql: str, dialect: str) -> set[str]:
    """Name the columns that an expression reads, whether or not it can be translated."""
    return {node.name for node in _parsed(sql, dialect).find_all(exp.Column)}


def _parsed(sql: str, dialect: str) -> Node:
    try:
        return sqlglot.parse_one(f"({sql}\n)", dialect)  # or REPLACE would start a statement
    except sqlglot.errors.SqlglotError:
        raise LookalikeError("its SQL cannot be parsed") from None


@dataclass(frozen=True)
class _Translator:
    dialect: str
    rows: Rows
    value: str | None

    def of(self, node: Node) -> Expression:
        found = self._positive(node)
        return call("not", found) if node.args.get("negate") else found

    def _positive(self, node: Node) -> Expression:
        this = node.this
        match node:
            case exp.Column():
                return self._column(node)
            case exp.Literal():
                return constant(this if node.is_string else _number(this))
            case exp.Boolean() | exp.Null():
                return constant(this)
            case exp.Neg() if node.is_number:
                return constant(-_number(this.name))
            case exp.CurrentDate() | exp.CurrentTimestamp():
                return constant(f"{datetime.now(UTC):%F}")
            case exp.Paren() | exp.Collate() | exp.TsOrDsToDate():
                return self.of(this)
            case exp.Cast():
                return self._cast(self.of(this), node.to)
            case exp.Interval():
                return constant(_seconds(f"{this.name} {node.text('unit')}"))
            case exp.And() | exp.Or():
                return _balanced(node.key, [self.of(part) for part in node.flatten()])
            case exp.Between():
                low, high = (self.of(node.args[end]) for end in ("low", "high"))
                return call("and", call(">=", self.of(this), low), call("<=", self.of(this), high))
            case exp.In() if node.expressions:
                return self._with_each("=", this, "or", node.expressions)
            case exp.Binary() if (word := _function(node.expression)) in ("any", "all"):
                if type(node) in SAME and (array := node.expression.find(exp.Array)):
                    joint = "or" if word == "any" else "and"
                    return self._with_each(SAME[type(node)], this, joint, array.expressions)
            case exp.NullSafeNEQ():
                return call("not", call("is", self.of(this), self.of(node.expression)))
            case exp.Nullif():
                return _choice(call("=", *self._args(node)), constant(None), self.of(this))
            case exp.If():
                return self._case(None, [node], node.args.get("false"))
            case exp.Case():
                return self._case(this, node.args["ifs"], node.args.get("default"))
            case exp.Extract() if node.name.lower() in ("year", "month", "day", "hour", "minute"):
                return call(node.name.lower(), self.of(node.expression))
            case exp.Left():
                return call("substring", self.of(this), 1, self.of(node.expression))
            case exp.GT() if isinstance(this, exp.StrPosition) and node.expression.name == "0":
                wanted = re.escape(self._text(this.args["substr"]))
                return call("matches", self.of(this.this), wanted)
            case exp.Escape() if isinstance(this, exp.Like | exp.ILike):
                found = self._matching(this, self._text(node.expression))
                return call("not", found) if this.args.get("negate") else found
            case _ if isinstance(node, PATTERNS):
                return self._matching(node, "" if self.dialect in ("sqlite", "duckdb") else "\\")
            case exp.Anonymous() if _function(node) in ("num_nulls", "num_nonnulls"):
                count = chained("+", (call("is", self.of(own), None) for own in node.expressions))
                return (
                    count if node.name == "num_nulls" else call("-", len(node.expressions), count)
                )
            case _ if _function(node) in ("satisfies_hash_partition", "json_valid"):
                return constant(True)  # every row has its partition, and JSON is written as JSON
            case exp.Anonymous() if _function(node) == "octet_length":
                return call("byte_length", self.of(node.expressions[0]))
            case exp.Trim() if node.expression or node.text("position") not in ("", "BOTH"):
                pass
            case _ if type(node) in SAME:
                return self._call(node)
        shown = _function(node) if isinstance(node, exp.Func) else node.sql(self.dialect)
        raise LookalikeError(f"rules have nothing like `{shown}`")

    def _column(self, node: exp.Column) -> Expression:
        """Find a column whatever its case. SQLite reads any other quoted name as a text."""
        names = self.rows.frame.columns
        alike = (name for name in names if name.lower() == node.name.lower())
        if name := self.value or (node.name if node.name in names else next(alike, None)):
            return column(name)
        if self.dialect == "sqlite" and node.this.quoted:
            return constant(node.name)
        raise LookalikeError(f"the column {node.name!r} is not read")

    def _args(self, node: Node) -> list[Expression]:
        given = (node.args.get(key) for key in node.arg_types)
        nodes = (own for arg in given for own in (arg if isinstance(arg, list) else [arg]))
        return [self.of(own) for own in nodes if isinstance(own, Node)]

    def _call(self, node: Node) -> Expression:
        op, args = SAME[type(node)], self._args(node)
        collations = (own for own in node.iter_expressions() if isinstance(own, exp.Collate))
        if any(own.expression.name.upper() == "NOCASE" for own in collations):
            args = [call("lower", arg) for arg in args]
        if op == "/" and node.args.get("typed") and self._is_whole(node):
            op = "//"
        if op in ("+", "-") and _is_interval(node.expression) and self._dtype(args[0]) == pl.Date:
            args[1] = call("/", args[1], DAY)
        return call(op, *args)

    def _dtype(self, expression: Expression) -> pl.DataType:
        return evaluate(expression, self.rows).dtype

    def _is_whole(self, node: Node) -> bool:
        """Whether SQL computes with integers alone."""
        return (
            all(self._dtype(self.of(own)).is_integer() for own in node.find_all(exp.Column))
            and all(own.is_int for own in node.find_all(exp.Literal))
            and all(own.to.is_type(*exp.DataType.INTEGER_TYPES) for own in node.find_all(exp.Cast))
        )

    def _cast(self, value: Expression, to: exp.DataType) -> Expression:
        """Most casts change nothing. A text constant becomes the number or time that it says."""
        if value.op == "constant" and isinstance(text := value.value, str):
            if to.is_type(*exp.DataType.NUMERIC_TYPES):
                return constant(_number(text))
            if to.is_type("interval"):
                return constant(_seconds(text))
            if to.is_type("boolean"):
                return constant(text.lower() in ("t", "true"))
            return constant(_in_utc(text)) if to.is_type("timestamptz") else value
        if to.is_type("date"):
            return call("date", value)
        if to.is_type(*exp.DataType.INTEGER_TYPES) and self._dtype(value).is_float():
            return call("floor" if self.dialect == "sqlite" else "round", value)
        if to.is_type("decimal") and to.expressions[1:]:
            return call("round", value, int(to.expressions[1].name))
        return value

    def _with_each(self, op: str, left: Node, joint: str, others: Sequence[Node]) -> Expression:
        """Compare with each value in turn, since our own `in` takes "missing" for a value."""
        return _balanced(joint, [call(op, self.of(left), self.of(own)) for own in others])

    def _case(self, subject: Node | None, ifs: Sequence[Node], default: Node | None) -> Expression:
        result = self.of(default) if default else constant(None)
        for branch in reversed(ifs):
            test = self.of(branch.this)
            test = call("=", self.of(subject), test) if subject else test
            result = _choice(test, self.of(branch.args["true"]), result)
        return result

    def _text(self, node: Node) -> str:
        found = self.of(node)
        if found.op != "constant" or not isinstance(found.value, str):
            raise LookalikeError("its pattern is not a fixed text")
        return found.value

    def _matching(self, node: Node, escape: str) -> Expression:
        """Turn any kind of pattern into a regular expression."""
        pattern = self._text(node.expression)
        is_like = isinstance(node, exp.Like | exp.ILike)
        if is_like:
            pieces = re.findall(f"{re.escape(escape)}?." if escape else ".", pattern, re.DOTALL)
            signs = {"%": ".*", "_": "."}
            pattern = "".join(signs.get(piece) or re.escape(piece[-1]) for piece in pieces)
        elif isinstance(node, exp.Glob):
            pieces, signs = re.findall(r"\[\^?.[^]]*]|.", pattern, re.DOTALL), {"*": ".*", "?": "."}
            pattern = "".join(
                own if own[1:] else signs.get(own) or re.escape(own) for own in pieces
            )
        else:
            pattern = re.sub(r"\[:(\w+):]", lambda own: POSIX_CLASSES.get(own[1], own[0]), pattern)
        if isinstance(node, exp.RegexpFullMatch):
            pattern = f"^(?:{pattern})$"
        elif is_like or isinstance(node, exp.Glob):
            pattern = f"(?s)^{pattern}$"
        is_folded = self.dialect == "mysql" or (is_like and self.dialect == "sqlite")
        is_folded &= not node.find(exp.Cast, exp.Collate)
        flags = "(?i)" * (is_folded or isinstance(node, exp.ILike | exp.RegexpILike))
        return call("matches", self.of(node.this), flags + pattern)


def _function(node: Node) -> str:
    name = node.sql_name() if isinstance(node, exp.Func) else node.key
    return (node.name if isinstance(node, exp.Anonymous) else name).lower()


def _choice(test: Expression, then: Expression, otherwise: Expression) -> Expression:
    """Choose as SQL does, where an unknown test counts as false."""
    return call("if", call("is", test, True), then, otherwise)


def _balanced(op: str, parts: Sequence[Expression]) -> Expression:
    """Join parts in a shallow tree, since a table may have thousands of partitions."""
    if len(parts) <= 8:
        return chained(op, parts)
    half = len(parts) // 2
    return call(op, _balanced(op, parts[:half]), _balanced(op, parts[half:]))


def _number(text: str) -> float:
    if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        raise LookalikeError(f"rules have no number like {text!r}")
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def _is_interval(node: Node) -> bool:
    node = node.unnest()
    return isinstance(node, exp.Interval) or (
        isinstance(node, exp.Cast) and node.is_type("interval")
    )


def _seconds(interval: str) -> float:
    """Read an interval such as `2 days 03:00:00`. Months and years have no fixed length."""
    text = re.sub(r"(\d+):(\d+):([\d.]+)", r"\1 hour \2 minute \3 second", interval.lower())
    amounts, units = text.split()[::2], [unit.removesuffix("s") for unit in text.split()[1::2]]
    if len(amounts) != len(units) or not SECONDS.keys() >= set(units):
        raise LookalikeError(f"the interval {interval.strip()!r} has no fixed length")
    return sum(_number(n) * SECONDS[unit] for n, unit in zip(amounts, units, strict=True))


def _in_utc(text: str) -> str:
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise LookalikeError(f"rules have no time like {text!r}") from None
    return str(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time)
