"""What a method is given, and what it gives back."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, Self

import numpy as np

from lookalike.models.run import Run
from lookalike.records import Record
from lookalike.summaries import Floats, Integers, Marginal, Shares


@dataclass(frozen=True)
class Domain:
    """The protected distribution of each column of a `Block`, and how many rows it rests on."""

    rows: int
    numbers: list[Marginal]
    categories: list[Shares]


@dataclass(frozen=True)
class Block:
    """Rows as two arrays of shape (column, row): numbers, NaN where missing, and level codes."""

    numbers: Floats
    codes: Integers

    @classmethod
    def of(cls, numbers: Sequence[Floats], codes: Sequence[Integers], rows: int) -> Self:
        """Stack columns. There may be none of either sort."""
        return cls(
            np.array(numbers, dtype=np.float64).reshape(len(numbers), rows),
            np.array(codes, dtype=np.int64).reshape(len(codes), rows),
        )

    def head(self, rows: int) -> Self:
        """The first so many rows."""
        return type(self)(self.numbers[:, :rows], self.codes[:, :rows])

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.numbers) + len(self.codes)

    def __len__(self) -> int:
        return int(self.numbers.shape[1])


@dataclass(frozen=True)
class Training:
    """Shuffled blocks that can be gone through again and again, and other people's rows."""

    blocks: Iterable[Block]
    rows: int
    validation: Block


class Outcome(Record):
    """How training ended."""

    steps: int
    ended_by: Literal["plan", "validation", "time limit"]

    @property
    def cut_short(self) -> bool:
        """Whether the clock had a say, so that the seed does not settle the model."""
        return self.ended_by == "time limit"

    @property
    def remark(self) -> str:
        """The outcome in a sentence."""
        return {
            "plan": f"Training ran its {self.steps:,} steps.",
            "validation": f"Training stopped after {self.steps:,} steps, before it memorised.",
            "time limit": f"The time limit cut training short, after {self.steps:,} steps. "
            "The same seed may give other rows next time.",
        }[self.ended_by]


class Model(Protocol):
    """A fitted method."""

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        """Rows that are each a fair draw, and depend on nothing but the generator."""

    def state(self) -> dict[str, np.ndarray]:
        """All that `Method.restore` needs."""


class Method(Record):
    """The settings of a way to learn a table."""

    name: str

    @abstractmethod
    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        """Learn from the training rows."""

    @abstractmethod
    def restore(self, domain: Domain, state: Mapping[str, np.ndarray]) -> Model:
        """The model whose state was saved."""
