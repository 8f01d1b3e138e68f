"""How objects and lists are written in a cell: as JSON, as in Python, or with a separator."""

import ast
import json
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, Self

import polars as pl

from lookalike.io.cells.base import rare_share
from lookalike.io.dtypes import too_deep
from lookalike.io.numbers import NumberFormat
from lookalike.io.text_format import commonest, sample_of
from lookalike.records import Record

ABSENT: Any = object()  # stands for an empty cell, or for a key that an object lacks
SEPARATORS = ("; ", ";", " | ", "|", ", ", ",")
# These are judgements.
MIN_READ = 0.9  # the share of the cells that a syntax must read
MIN_SEVERAL = 0.15  # the share of the cells that must have a separator, if they have no brackets
TRIED_CELLS = 200


class Syntax(Record):
    """Reads and writes the text of one cell."""

    language: Literal["json", "python", "separated"] = "json"
    separators: tuple[str, str] = (",", ":")  # between items, and after a key
    brackets: str = ""  # around a list, unless it is JSON
    indent: int | None = None
    is_ascii: bool = False  # whether JSON escapes other letters

    @classmethod
    def find(cls, cells: pl.Series) -> Self | None:
        """Return the syntax in which nearly all cells are objects or lists, if there is one."""
        sample = sample_of(cells, TRIED_CELLS)
        if sample.is_empty():
            return None
        with limiting_depth(cells.name):
            return cls._bracketed(sample) or cls._separated(cells, sample)

    @classmethod
    def _bracketed(cls, sample: pl.Series) -> Self | None:
        brackets = commonest(sample.str.head(1) + sample.str.tail(1))
        if sample.str.contains(r"(?s)^(\[.*\]|\{.*\})$").sum() < MIN_READ * len(sample):
            return None
        for languages in (cls._styles(), [cls(language="python", brackets=brackets)]):
            first, *others = languages
            values = {text: first.load(text) for text in sample}
            read = {text: value for text, value in values.items() if isinstance(value, dict | list)}
            if len(read) >= MIN_READ * len(values):
                return max([first, *others], key=lambda own: own._matches(read))
        if sample.str.contains(r"^.[^\[\]{}]*.$").all() and sample.str.contains(",").any():
            between = ", " if sample.str.contains(", ").any() else ","
            return cls(language="separated", separators=(between, ""), brackets=brackets)
        return None

    @classmethod
    def _styles(cls) -> Iterator[Self]:
        for is_ascii in (False, True):
            yield cls(is_ascii=is_ascii)
            yield cls(separators=(", ", ": "), is_ascii=is_ascii)
            yield from (cls(separators=(",", ": "), indent=n, is_ascii=is_ascii) for n in (2, 4))

    def _matches(self, values: dict[str, Any]) -> int:
        """Score how nearly this style writes the values as their texts were written."""
        written = {text: self.dump(value) for text, value in values.items()}
        return sum((own == t) + (own.count(" ") == t.count(" ")) for t, own in written.items())

    @classmethod
    def _separated(cls, cells: pl.Series, sample: pl.Series) -> Self | None:
        """Find answers such as "tea;milk", whose combinations are rare but whose items are not."""
        shares = {s: sample.str.contains(s, literal=True).sum() / len(sample) for s in SEPARATORS}
        between = next((own for own, share in shares.items() if share > MIN_SEVERAL), None)
        if not between or sample.str.split(between).list.len().n_unique() < 3:
            return None
        numbers = NumberFormat.find(sample, ".")
        if (numbers and numbers.read(sample).count() >= MIN_READ * len(sample)) or rare_share(
            cells
        ) < 0.03:
            return None
        lists = cells.drop_nulls().str.split(between)
        firsts, later = lists.list.first(), lists.list.slice(1).explode().drop_nulls()
        is_alike = later.is_in(firsts.unique().implode()).sum() > len(later) / 2
        if is_alike and rare_share(pl.concat([firsts, later])) < 0.1:
            return cls(language="separated", separators=(between, ""))
        return None

    def load(self, text: str | None) -> Any:
        """Return a cell's value, or `ABSENT` if it has none. Python's literals are never run."""
        if text is None:
            return ABSENT
        if self.language == "separated":
            inner = text.strip()[1:-1] if self.brackets else text
            return inner.split(self.separators[0]) if inner else []
        try:
            value = json.loads(text) if self.language == "json" else _literal(text.strip())
            if "\\u" in text.lower():  # an escape may be half of a surrogate pair, which is no text
                return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
            return value
        except (ValueError, SyntaxError, TypeError, MemoryError):
            return ABSENT

    def dump(self, value: Any) -> str:
        """Return the text of a value."""
        if self.language == "json":
            separators, indent = self.separators, self.indent
            return json.dumps(
                value, ensure_ascii=self.is_ascii, separators=separators, indent=indent
            )
        if not isinstance(value, list):
            return repr(value)
        if self.language == "python":
            inner = ", ".join(map(repr, value))
        else:
            inner = self.separators[0].join(str(item) for item in value if item is not None)
        return self.brackets[:1] + inner + self.brackets[1:]


def _literal(text: str) -> Any:
    with warnings.catch_warnings(action="ignore"):  # of unknown escapes, quoting the cell
        return json.loads(json.dumps(ast.literal_eval(text), default=_plain))


def json_texts(name: str, values: Iterable[Any]) -> pl.Series:
    """Write Python's objects as a column of JSON texts. None is a missing value."""
    encode = json.JSONEncoder(separators=(",", ":"), default=_plain, skipkeys=True).encode
    with limiting_depth(name):
        return pl.Series(name, [None if own is None else encode(own) for own in values], pl.String)


@contextmanager
def limiting_depth(name: str) -> Iterator[None]:
    """Turn too deep a recursion into a column's cells into a refusal."""
    try:
        yield
    except RecursionError:
        raise too_deep(name) from None


def _plain(value: Any) -> Any:
    """Turn a Python object that JSON lacks into a list, a number or text."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if hasattr(value, "tolist") else str(value)
