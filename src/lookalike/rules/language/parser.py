"""Parse the text of a rule, by precedence climbing (Pratt 1973)."""

import math
import re
from collections.abc import Collection
from typing import NamedTuple

from lookalike.errors import LookalikeError, check_columns, listing
from lookalike.rules.language.expression import (
    ORDERS,
    PRECEDENCE,
    Expression,
    call,
    column,
    constant,
)
from lookalike.rules.language.functions import FUNCTIONS
from lookalike.schema.model import KEYWORDS

MAX_LENGTH, MAX_DEPTH = 50_000, 150  # characters, and levels of the tree
SPELLINGS = {"==": "=", "<>": "!=", "**": "^", "≤": "<=", "≥": ">=", "≠": "!="}
SIGNS = ("=", *ORDERS, "+", "-", "*", "/")
CONSTANTS = {"null": None, "true": True, "false": False}
# Each shorthand has columns, separated by commas, in the place of its dots.
SHORTHANDS = {
    "one of": "one of …",
    "at most one of": "at most one of …",
    "combinations of": "combinations of …",
    "date of": "date of …",
    "->": "…->…",
    "follows": "… follows …",
    "ranges by": "… ranges by …",
    "lie in": "… lie in …",
    "carries year of": "… carries year of …",
}


class Token(NamedTuple):
    """A word or a sign as it is spelled, and the column or constant that it stands for."""

    text: str
    operand: Expression | None = None


def parse(text: str, columns: Collection[str]) -> Expression:
    """Parse a rule about some columns, whose names may be bare or in backticks.

    A shorthand becomes an expression whose operator is a key of `SHORTHANDS`.

    >>> print(parse("IF age<18 THEN credit limit == 0", ["age", "credit limit"]))
    if age < 18 then `credit limit` = 0
    """
    if len(text) > MAX_LENGTH:
        raise LookalikeError(f"it is longer than {MAX_LENGTH:,} characters")
    parser = _Parser(_with_keywords_as_columns(_tokens(text, columns), columns), columns)
    expression = _shorthand(text.strip(), columns) or parser.whole()
    level = [expression]
    for _ in range(MAX_DEPTH):
        level = [arg for part in level for arg in part.args]
        if len(level) > MAX_LENGTH // 2:  # nested chains of comparisons double it at each level
            raise LookalikeError("it has too many comparisons inside one another")
    if level:
        raise _too_deep()
    return expression


def _too_deep() -> LookalikeError:
    return LookalikeError(f"it has more than {MAX_DEPTH} levels of operators and brackets")


def _shorthand(text: str, columns: Collection[str]) -> Expression | None:
    masked = re.sub(r"`[^`]*`|(?<!\w)'[^']*'", lambda found: "_" * len(found[0]), text)
    for op, form in SHORTHANDS.items():
        if op in masked and (found := re.fullmatch(form.replace("…", "(.+?)"), masked, re.DOTALL)):
            tokens = _tokens(",".join(text[start:end] for start, end in found.regs[1:]), columns)
            if len(tokens) % 2 and all(comma.text == "," for comma in tokens[1::2]):
                names = [(t.operand and t.operand.name) or t.text.strip("`") for t in tokens[::2]]
                check_columns(names, columns, "it names")
                return call(op, *map(column, names))
    return None


def _tokens(text: str, columns: Collection[str]) -> list[Token]:
    """Split a text. The longest name of a column wins, so that a name may hold spaces or signs.

    Such a name is not also read bare in a text that has it in backticks, as "`a - b` = a - b" does.
    """
    spellings = {f"`{name}`": name for name in columns}
    bare = (n for n in columns if re.search(r"[^\W\d]", n) and n not in KEYWORDS)
    spellings |= {n: n for n in bare if n.isidentifier() or f"`{n}`" not in text}
    longest_first = sorted(spellings, key=len, reverse=True)
    names = "|".join(re.escape(n) + r"(?!\s*\()" * (n.lower() in FUNCTIONS) for n in longest_first)
    pattern = rf"""(?P<column>(?:{names or "(?!)"})(?!\w))
        |(?P<number>(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?(?!\w))
        |(?P<text>'(?:[^']|'')*'|"[^"]*")|`[^`]*`|\w+|[<>=!]=|<>|//|\*\*|\S"""
    tokens = []
    for found in re.finditer(pattern, text, re.VERBOSE):
        word = found[0]
        if found["column"]:
            tokens.append(Token(word, column(spellings[word])))
        elif found["number"]:
            if math.isinf(float(word)):
                raise LookalikeError("it has a number that is too large")
            is_whole = word.isdigit() and len(word) < 19
            tokens.append(Token(word, constant(int(word) if is_whole else float(word))))
        elif found["text"]:
            tokens.append(Token(word, constant(word[1:-1].replace(word[0] * 2, word[0]))))
        elif word.lower() in CONSTANTS:
            tokens.append(Token(word, constant(CONSTANTS[word.lower()])))
        else:
            is_known = word.lower() in KEYWORDS or word.lower() in FUNCTIONS
            tokens.append(Token(word.lower() if is_known else SPELLINGS.get(word, word)))
    return tokens


def _with_keywords_as_columns(tokens: list[Token], columns: Collection[str]) -> list[Token]:
    """Read `in <= out` as two columns. Between plain signs, a keyword has no other meaning."""
    if not all(sign.text in SIGNS for sign in tokens[1::2]):
        return tokens
    named = KEYWORDS.intersection(columns)
    return [Token(t.text, column(t.text)) if t.text in named else t for t in tokens]


class _Parser:
    def __init__(self, tokens: list[Token], columns: Collection[str]) -> None:
        self.tokens, self.columns, self.depth = [Token(""), *reversed(tokens)], columns, 0

    def whole(self) -> Expression:
        expression = self.expression()
        self.expect("")
        return expression

    def expression(self, least: int = 0) -> Expression:
        """Read an operand, and then every operator that binds at least as tightly as `least`."""
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _too_deep()
        left, middle = self.operand(), None
        while True:
            is_negated = self.tokens[-1].text == "not"
            op = self.tokens[-1 - is_negated].text
            is_infix = op in ("in", "between") if is_negated else op not in ("if", "negative")
            if not is_infix or PRECEDENCE.get(op, -1) < least:
                self.depth -= 1
                return left
            del self.tokens[-1 - is_negated :]
            is_negated |= op == "is" and self.accept("not")
            if op in ORDERS and middle:  # a <= b <= c
                found = self.infix(op, middle)
                left = call("and", left, found)
            else:
                left = found = self.infix(op, left)
            middle = found.args[1] if op in ORDERS else None
            left = call("not", left) if is_negated else left

    def infix(self, op: str, left: Expression) -> Expression:
        if op == "in":
            return call(op, left, *self.arguments())
        right = self.expression(PRECEDENCE["negative"] if op == "^" else PRECEDENCE[op] + 1)
        if op in ("=", "!=") and constant(None) in (left, right):
            raise LookalikeError(f"`{op} null` is always unknown. Write `is null` or `is not null`")
        if op != "between":
            return call(op, left, right)
        self.expect("and")
        return call("and", call(">=", left, right), self.infix("<=", left))

    def operand(self) -> Expression:
        if operand := self.tokens[-1].operand:
            self.tokens.pop()
            return operand
        if self.accept("not"):
            return call("not", self.expression(PRECEDENCE["not"]))
        if self.accept("-"):
            inner = self.expression(PRECEDENCE["negative"])
            is_number = inner.op == "constant" and isinstance(inner.value, int | float)
            return constant(-inner.value) if is_number else call("negative", inner)  # type: ignore[operator]
        if self.accept("if"):
            condition = self.expression()
            self.expect("then")
            branches = [self.expression(), *([self.expression()] if self.accept("else") else [])]
            return call("if", condition, *branches)
        if self.accept("("):
            inner = self.expression()
            self.expect(")")
            return inner
        word = self.tokens[-1].text
        if len(self.tokens) > 1 and self.tokens[-2].text == "(" and word.isidentifier():
            return self.function(self.tokens.pop().text)
        if word not in KEYWORDS and re.match(r"\w|`.", word):
            try:
                check_columns([word.strip("`")], self.columns, "it names")
            except LookalikeError as error:
                raise LookalikeError(f"{error} A text needs quotes") from None
        if word in ("'", '"', "`"):
            raise LookalikeError(f"it opens a {word} and does not close it")
        raise self.unexpected("a column or a value")

    def function(self, name: str) -> Expression:
        if name not in FUNCTIONS:
            raise LookalikeError(f"{name!r} is none of the functions {listing(FUNCTIONS, 99)}")
        args = self.arguments()
        if len(args) not in FUNCTIONS[name].counts:
            raise LookalikeError(f"{name} cannot take {len(args)} values")
        return call(name, *args)

    def arguments(self) -> list[Expression]:
        self.expect("(")
        args = [self.expression()]
        while self.accept(","):
            args.append(self.expression())
        self.expect(")")
        return args

    def accept(self, text: str) -> bool:
        return self.tokens[-1] == Token(text) and bool(self.tokens.pop())

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.unexpected(repr(text) if text else "an operator")

    def unexpected(self, wanted: str) -> LookalikeError:
        found = repr(self.tokens[-1].text) if self.tokens[-1].text else "the end"
        return LookalikeError(f"it needs {wanted} in the place of {found}")
