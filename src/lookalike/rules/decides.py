"""One column decides others: a postcode its city and state, a code its label."""

import re
from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.columns import RealValues
from lookalike.columns.category import positions_in
from lookalike.columns.makers.scramble import hashed, uniforms
from lookalike.errors import LookalikeError
from lookalike.io.dtypes import DType
from lookalike.io.table import Level
from lookalike.rules.base import (
    CONVINCING,
    Evidence,
    Rule,
    Words,
    chance_of_differing,
    disagreements,
)
from lookalike.schema.model import quoted
from lookalike.summaries import summarise

MAX_NUMBER_LEVELS = 200  # a number with more values is a measure, and takes no part
EXCEPTIONS = 0.025  # of the rows that differ from the decided column's commonest value


class Decides(Rule):
    """`key -> a, b`: only those combinations come out that enough people have.

    A drawn row with another combination keeps as many of the decided columns as it can, the
    coarsest first, and gets a key that goes with them. A number as key is never moved.
    """

    lists_values = True

    type: Literal["decides"] = "decides"
    key: str
    dtypes: dict[str, DType]  # the decided columns from coarse to fine, then the key
    combinations: list[list[Level | None]]
    rows: list[int]
    moves_key: bool
    mirrors: list[str]  # decided columns that in turn decide the key, which the model never sees
    fewest_people: int | None = None  # behind any combination

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        sizes = {name: summary.levels.height for name, summary in evidence.summaries.items()}
        numbers = [name for name in evidence.names("number") if sizes[name] <= MAX_NUMBER_LEVELS]
        # The finest keys come first, and of two that mirror each other the text.
        names = [*evidence.names("category"), *numbers]
        names.sort(key=lambda name: (-sizes[name], evidence.frame[name].dtype != pl.String))
        if len(names) < 2:
            return
        codes = np.column_stack([evidence.codes(name) for name in names])
        differing, decided = chance_of_differing(codes), set[str]()
        for index, key in enumerate(names):
            pairs, differ = disagreements(codes[:, index], codes)
            expected = pairs * differing
            found = np.flatnonzero((expected >= CONVINCING) & (differ <= 4 * EXCEPTIONS * expected))
            others = [names[i] for i in found if i > index and names[i] not in decided]
            others = [name for name in others if _decides(evidence.frame, key, name)]
            if others and key not in decided and (ways := cls._ways(evidence, key, others)):
                decided.update(others)
                yield ways

    @classmethod
    def parse(cls, words: Words, evidence: Evidence) -> list[Self]:
        if not re.fullmatch(r"\$->\$(,\$)*", words.form):
            return []
        usable = set(words.names) <= set(evidence.names("category", "number"))
        if not usable or not (ways := cls._ways(evidence, words.names[0], words.names[1:])):
            raise LookalikeError("it needs categories whose combinations most people share")
        return ways

    @classmethod
    def _ways(cls, evidence: Evidence, key: str, decided: list[str]) -> list[Self]:
        frame = evidence.frame
        sizes = {name: evidence.summaries[name].levels.height for name in (key, *decided)}
        names = [*sorted(decided, key=sizes.__getitem__), key]
        least = max(evidence.summaries[name].least for name in names)
        combined = frame.select(names).to_struct()
        common = summarise(combined, evidence.people, least).common
        if common["rows"].sum() < frame.height / 2:
            return []
        is_category = evidence.schema.column(key).kind == "category"
        one_for_one = is_category and frame.select(names).n_unique() == sizes[key]
        rule = cls(
            key=key,
            dtypes={name: frame[name].dtype for name in names},
            combinations=[list(row) for row in common["value"].struct.unnest().rows()],
            rows=common["rows"].to_list(),
            fewest_people=min(common["people"]),
            moves_key=False,
            mirrors=[name for name in decided if one_for_one and sizes[name] == sizes[key]],
        )
        return [rule.model_copy(update={"moves_key": True}), rule] if is_category else [rule]

    @property
    def text(self) -> str:
        return f"{quoted(self.key)} -> {', '.join(map(quoted, self._decided))}"

    @property
    def reads(self) -> list[str]:
        return [] if self.moves_key else [self.key]

    @property
    def writes(self) -> list[str]:
        return list(self.dtypes) if self.moves_key else self._decided

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        return dict.fromkeys(self.mirrors)

    def real_values(self, name: str) -> RealValues:
        count = self._table[name].drop_nulls().n_unique()
        return RealValues("common combinations", count, self.fewest_people)

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        seen = [name for name in self._decided if name not in self.mirrors]
        attempts = [[*seen, self.key]]
        if self.moves_key:
            attempts += [seen[:count] for count in range(len(seen), 0, -1)]
        codes = {name: self._codes(drawn[name]) for name in (*seen, self.key)}
        # Alike rows get alike choices, so the rows of one person stay in agreement.
        chance = uniforms(reduce(lambda mixed, more: hashed(mixed, 0) + more, codes.values()), 0)
        chosen = np.full(drawn.height, -1)
        for names in (*attempts, [self.key]):
            if len(open_ := np.flatnonzero(chosen < 0)):
                chosen[open_] = self._choose({n: codes[n][open_] for n in names}, chance[open_])
        looked_up = self._table[chosen.clip(0)].select(self.writes)
        if self.moves_key or self.mirrors:
            return drawn.with_columns(looked_up)
        matched = pl.Series(chosen >= 0)  # a number too rare to be listed keeps what was drawn
        return drawn.with_columns(c.zip_with(matched, drawn[c.name]) for c in looked_up)

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        """A mirror tells the key, and the key its commonest combination."""
        for source, names in (
            *((name, [self.key]) for name in self.mirrors),
            (self.key, self._decided),
        ):
            listed = self._table.filter(
                self._table[source].is_first_distinct() & self._table[source].is_not_null()
            )
            found = pl.Series(positions_in(listed[source], given[source]))
            found = found.set(found < 0, None)
            given = given.with_columns(given[n].fill_null(listed[n].gather(found)) for n in names)
        return given

    def _choose(self, drawn: dict[str, np.ndarray], chance: np.ndarray) -> np.ndarray:
        """For each row a combination that agrees with it, in proportion to its rows, or -1."""
        count = len(self.rows)
        joint = np.zeros(count + len(chance), dtype=np.int64)
        for name, codes in drawn.items():
            joint = joint * (count + 1) + np.r_[self._listed_codes[name], codes] + 1
            joint = np.unique(joint, return_inverse=True)[1] if len(drawn) > 3 else joint
        order = np.argsort(joint[:count], kind="stable")
        listed, wanted = joint[order], joint[count:]
        first, last = (np.searchsorted(listed, wanted, side) for side in ("left", "right"))
        below = np.cumsum(np.r_[0, np.array(self.rows)[order]])
        drawn_row = below[first] + chance * (below[last] - below[first])
        at = np.searchsorted(below, drawn_row, side="right") - 1
        return np.where(first < last, order[at.clip(max=count - 1)], -1)

    def _codes(self, column: pl.Series) -> np.ndarray:
        levels = self._table[column.name].unique(maintain_order=True)
        return positions_in(levels, column)

    @cached_property
    def _listed_codes(self) -> dict[str, np.ndarray]:
        return {column.name: self._codes(column) for column in self._table}

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.DataFrame(self.combinations, schema=self.dtypes, orient="row")

    @property
    def _decided(self) -> list[str]:
        return list(self.dtypes)[:-1]


def _decides(frame: pl.DataFrame, key: str, other: str) -> bool:
    """Whether all but a few rows have the value that is usual for their key.

    If only the key's gaps tell, it is they that follow the other column.
    """
    if frame[other].filter(frame[key].is_not_null()).n_unique() == 1:
        return False
    counts = frame.group_by(key=key, other=other).len()
    usual = counts.group_by("key").agg(pl.max("len"))["len"].to_numpy().sum()
    commonest = counts.group_by("other").agg(pl.sum("len"))["len"].to_numpy().max()
    return frame.height - usual <= EXCEPTIONS * (frame.height - commonest)
