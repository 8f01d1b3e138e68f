"""Functional dependencies: a postcode determines its city and state, a code its label."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Literal, Self

import numpy as np
import polars as pl

from lookalike.arrays import Floats
from lookalike.columns.category import positions_in
from lookalike.errors import LookalikeError
from lookalike.hashing import hashed, uniforms
from lookalike.rules.combinations import NEEDS_COMBINATIONS, StoredCombinations, common_combinations
from lookalike.rules.evidence import MOST_GROUPS, Evidence
from lookalike.schema.model import quoted
from lookalike.summaries import MIN_PEOPLE

# These are judgements. Looser values find more dependencies, and more false ones.
MIN_DIFFERING_PAIRS = 20  # of rows with one key, that would differ by chance
MIN_COMMON_KEYS = 0.9  # the share of the rows whose numeric key can be stored
MAX_NUMERIC_VALUES = 200  # a numeric column with more values is a measurement, and is skipped
# Tolerated violations, as a share of the rows that lack a column's most frequent value.
MAX_VIOLATION_SHARE = 0.025


class FunctionalDependency(StoredCombinations):
    """`key -> a, b`: only combinations that enough people share are produced.

    A sampled row with another combination keeps as many dependent columns as it can, those with the
    fewest values first, and gets a key that matches them. A numeric key is changed only if
    it has values that are too rare to store.

    `dtypes` lists the dependent columns, those with the fewest values first, and then the key.
    """

    type: Literal["decides"] = "decides"
    key: str
    rows: list[int]  # the number of real rows with each combination
    moves_key: bool
    # Dependent columns that are one-to-one with the key, and so are not modelled.
    mirrors: list[str]

    @classmethod
    def find(cls, evidence: Evidence) -> Iterator[list[Self]]:
        """Find the columns that hardly differ between rows with the same key."""
        sizes = {name: summary.levels.height for name, summary in evidence.summaries.items()}
        numbers = [name for name in evidence.names("number") if sizes[name] <= MAX_NUMERIC_VALUES]
        # Try the keys with the most values first. In a tie, prefer a text column.
        names = [*evidence.names("category"), *numbers]
        names.sort(key=lambda name: (-sizes[name], evidence.frame[name].dtype != pl.String))
        if len(names) < 2:
            return
        codes = np.column_stack([evidence.codes(name) for name in names])
        differing, dependents = _chance_of_differing(codes), set[str]()
        for index, key in enumerate(names):
            pairs, differ = _disagreements(codes[:, index], codes)
            expected = pairs * differing
            nearly_holds = differ <= 4 * MAX_VIOLATION_SHARE * expected
            found = np.flatnonzero((expected >= MIN_DIFFERING_PAIRS) & nearly_holds)
            others = [names[i] for i in found if i > index and names[i] not in dependents]
            others = [name for name in others if _determines(evidence.frame, key, name)]
            is_kept = (
                key not in numbers or evidence.summaries[key].rare_share <= 1 - MIN_COMMON_KEYS
            )
            is_new = others and key not in dependents and is_kept
            if is_new and (ways := cls._alternatives(evidence, key, others)):
                dependents.update(others)
                yield ways

    @classmethod
    def declared(cls, names: list[str], evidence: Evidence) -> list[Self]:
        """Build the rule for a key and the columns that it decides."""
        usable = set(names) <= set(evidence.names("category", "number"))
        key, *dependents = names
        if not usable or not (ways := cls._alternatives(evidence, key, dependents)):
            raise LookalikeError(NEEDS_COMBINATIONS)
        return ways

    @classmethod
    def _alternatives(cls, evidence: Evidence, key: str, dependents: list[str]) -> list[Self]:
        sizes = {name: evidence.summaries[name].levels.height for name in (key, *dependents)}
        columns = evidence.frame.select(*sorted(dependents, key=sizes.__getitem__), key)
        if (common := common_combinations(evidence, columns)) is None:
            return []
        is_category = evidence.schema.column(key).kind == "category"
        one_for_one = is_category and columns.n_unique() == sizes[key]
        rule = cls(
            key=key,
            dtypes=dict(columns.schema),
            combinations=[list(row) for row in common["value"].struct.unnest().rows()],
            rows=common["rows"].to_list(),
            fewest_people=min(common["people"]),
            moves_key=False,
            mirrors=[name for name in dependents if one_for_one and sizes[name] == sizes[key]],
        )
        may_move = is_category or 0 < evidence.summaries[key].rare_share <= 1 - MIN_COMMON_KEYS
        return [rule.model_copy(update={"moves_key": True}), rule] if may_move else [rule]

    @property
    def text(self) -> str:
        return f"{quoted(self.key)} -> {', '.join(map(quoted, self._dependents))}"

    @property
    def reads(self) -> list[str]:
        return [] if self.moves_key else [self.key]

    @property
    def writes(self) -> list[str]:
        return list(self.dtypes) if self.moves_key else self._dependents

    def reduce(self, real: pl.DataFrame) -> dict[str, pl.Series | None]:
        return dict.fromkeys(self.mirrors)

    def restore(self, drawn: pl.DataFrame) -> pl.DataFrame:
        seen = [name for name in self._dependents if name not in self.mirrors]
        attempts = [[*seen, self.key]]
        if self.moves_key:
            attempts += [seen[:count] for count in range(len(seen), 0, -1)]
        codes = {name: self._codes(drawn[name]) for name in (*seen, self.key)}
        # Hashing makes equal rows choose equally, so one person's rows stay consistent.
        chance = uniforms(reduce(lambda mixed, more: hashed(mixed, 0) + more, codes.values()), 0)
        chosen = np.full(drawn.height, -1)
        for names in (*attempts, [self.key]):
            if len(unmatched := np.flatnonzero(chosen < 0)):
                wanted = {name: codes[name][unmatched] for name in names}
                chosen[unmatched] = self._choose(wanted, chance[unmatched])
        looked_up = self._table[chosen.clip(0)].select(self.writes)
        if self.moves_key or self.mirrors:
            return drawn.with_columns(looked_up)
        # A numeric key too rare to be stored leaves its row unchanged.
        matched = pl.Series(chosen >= 0)
        return drawn.with_columns(c.zip_with(matched, drawn[c.name]) for c in looked_up)

    def deduce(self, given: pl.DataFrame) -> pl.DataFrame:
        """Fill in the key from a mirror, then the rest from the key's most frequent combination."""
        from_mirrors = [(name, [self.key]) for name in self.mirrors]
        for source, names in (*from_mirrors, (self.key, self._dependents)):
            sources = self._table[source]
            listed = self._table.filter(sources.is_first_distinct() & sources.is_not_null())
            found = pl.Series(positions_in(listed[source], given[source]))
            found = found.set(found < 0, None)
            given = given.with_columns(given[n].fill_null(listed[n].gather(found)) for n in names)
        return given

    def _choose(self, drawn: dict[str, np.ndarray], chance: np.ndarray) -> np.ndarray:
        """For each row, sample the index of a matching combination by frequency, or give -1."""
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
        distinct = self._table[column.name].unique(maintain_order=True)
        return positions_in(distinct, column)

    @cached_property
    def _listed_codes(self) -> dict[str, np.ndarray]:
        return {column.name: self._codes(column) for column in self._table}

    @property
    def _dependents(self) -> list[str]:
        return list(self.dtypes)[:-1]


def _determines(frame: pl.DataFrame, key: str, other: str) -> bool:
    """Whether nearly all rows have the value of `other` that is most frequent for their key.

    A dependency that rests only on where the key is missing is left to the search for skip
    patterns. So is one that would take most rows from one of a few values of `other`.
    """
    if frame[other].filter(frame[key].is_not_null()).n_unique() == 1:
        return False
    counts = frame.group_by(key=key, other=other).len()
    is_usual = pl.col("len").rank("ordinal", descending=True).over("key") == 1
    counts = counts.with_columns(broken=pl.col("len") * ~is_usual)
    rows, broken = counts.group_by("other").agg(pl.sum("len", "broken"))[:, 1:].to_numpy().T
    is_lost = (broken >= MIN_PEOPLE) & (broken > rows / 2) & (len(rows) <= MOST_GROUPS)
    return not is_lost.any() and broken.sum() <= MAX_VIOLATION_SHARE * (frame.height - rows.max())


def _disagreements(key: np.ndarray, others: np.ndarray) -> tuple[int, Floats]:
    """Count pairs of rows that share a key, and for each column of `others` those that differ.

    The pairs are adjacent rows after sorting by the key.
    """
    order = np.argsort(key, kind="stable")
    alike = np.flatnonzero(np.diff(key[order]) == 0)
    return len(alike), (others[order[alike]] != others[order[alike + 1]]).sum(axis=0)


def _chance_of_differing(codes: np.ndarray) -> Floats:
    """For each column, the probability that two random rows differ: 1 - sum(share²)."""
    return np.array([1 - ((np.bincount(column) / len(column)) ** 2).sum() for column in codes.T])
