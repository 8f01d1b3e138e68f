"""What a method is given, and what it gives back."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lookalike.errors import LookalikeError
from lookalike.models.run import Run
from lookalike.records import Record, Settings
from lookalike.summaries import Floats, Integers, Marginal, Shares, Wish


@dataclass(frozen=True)
class Domain:
    """The protected distribution of each column of a `Block`, and how many rows it rests on."""

    rows: int
    numbers: list[Marginal]
    categories: list[Shares]
    targets: tuple[int, ...] = ()  # the columns to be predicted: numbers count first
    context: "Domain | None" = None  # of further columns, which are given and not drawn
    echoes: bool = False  # the context's first categories are these ones in the row before

    @property
    def whole(self) -> "Domain":
        """With the context's columns after its own."""
        more = self.context or Domain(self.rows, [], [])
        return Domain(self.rows, self.numbers + more.numbers, self.categories + more.categories)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.numbers) + len(self.categories)

    @property
    def sizes(self) -> list[int]:
        """How many levels each category has."""
        return [len(category.shares) for category in self.categories]

    @property
    def label(self) -> int | None:
        """Which of the categories the first target is, if it is one."""
        if self.targets and self.targets[0] >= len(self.numbers):
            return self.targets[0] - len(self.numbers)
        return None


@dataclass(frozen=True)
class Block:
    """Rows as two arrays of shape (column, row): numbers, NaN where missing, and level codes."""

    numbers: Floats
    codes: Integers
    context: "Block | None" = None  # what each row is drawn given

    @classmethod
    def of(cls, numbers: Sequence[Floats], codes: Sequence[Integers], rows: int) -> Self:
        """Stack columns. There may be none of either sort."""
        return cls(
            np.array(numbers, dtype=np.float64).reshape(len(numbers), rows),
            np.array(codes, dtype=np.int64).reshape(len(codes), rows),
        )

    @classmethod
    def joined(cls, blocks: Iterable[Self]) -> Self:
        """The rows of several blocks, one after another."""
        numbers, codes = zip(*((block.numbers, block.codes) for block in blocks), strict=True)
        return cls(np.hstack(numbers), np.hstack(codes))

    def column(self, index: int) -> np.ndarray:
        """One column. Numbers count first."""
        first_code = len(self.numbers)
        return self.numbers[index] if index < first_code else self.codes[index - first_code]

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        chosen = np.arange(len(self))[rows]  # `take` keeps each column contiguous
        numbers, codes = self.numbers.take(chosen, axis=1), self.codes.take(chosen, axis=1)
        return type(self)(numbers, codes, None if self.context is None else self.context[chosen])

    @classmethod
    def beside(cls, *blocks: "Block") -> Self:
        """The columns of several blocks, one after another."""
        return cls(np.vstack([b.numbers for b in blocks]), np.vstack([b.codes for b in blocks]))

    @property
    def whole(self) -> "Block":
        """With the context's columns after its own."""
        return self if self.context is None else Block.beside(self, self.context)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.numbers) + len(self.codes)

    def __len__(self) -> int:
        return int(self.numbers.shape[1])


@dataclass(frozen=True)
class Start:
    """A model of earlier rows, and which of its columns and codes each new one is."""

    model: "Model"
    columns: Mapping[int, int]
    codes: Mapping[int, Integers]  # of each category among those, with -1 for a new level


@dataclass(frozen=True)
class Training:
    """Shuffled blocks that can be gone through again and again, and other people's rows."""

    blocks: Iterable[Block]
    rows: int
    validation: Block
    start: Start | None = None

    def everything(self) -> Iterable[Block]:
        """The validation rows too, for a method that has no use for them."""
        return chain([self.validation], self.blocks)


class Outcome(Record):
    """How training ended."""

    steps: int = 0
    ended_by: Literal["plan", "validation", "time limit"] = "plan"

    @property
    def cut_short(self) -> bool:
        """Whether the clock had a say, so that the seed does not settle the model."""
        return self.ended_by == "time limit"

    @property
    def remark(self) -> str:
        """The outcome in a sentence, or nothing if there is nothing to say."""
        if not self.steps:
            return ""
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


@runtime_checkable
class Likelihood(Protocol):
    """A model that knows how probable a row is."""

    def log_prob(self, block: Block) -> Floats:
        """Numbers on a grid count by their probability, and others by their density."""


@runtime_checkable
class Conditional(Protocol):
    """A model that draws some columns given others. Columns are numbered as in `Block.column`."""

    def sample_given(
        self, tries: int, wishes: Mapping[int, Wish], rng: np.random.Generator
    ) -> Block:
        """Fair draws among the rows that meet the wishes: as many as so many tries yield."""

    def complete(
        self,
        block: Block,
        known: NDArray[np.bool_],
        wishes: Mapping[int, Wish],
        draws: int,
        rng: np.random.Generator,
    ) -> tuple[Block, Floats]:
        """At least so many completions of each row in turn, and their log-weights (row, draw).

        `known` is (column, row), and the wishes are for the other cells. The mean weight of a row
        is the probability of its known cells.
        """


@runtime_checkable
class Contextual(Protocol):
    """A model that was fitted with a context."""

    def sample_after(self, context: Block, rng: np.random.Generator) -> Block:
        """One row drawn given each row of the context."""


@runtime_checkable
class Quantiles(Protocol):
    """A model that knows the distribution of each number without drawing it."""

    def cdf(self, number: int, values: Floats) -> Floats:
        """The chance that a number which is not missing is at most each value."""


@runtime_checkable
class Latent(Protocol):
    """A model that draws a row given a standard normal vector. Vectors are (dimension, row)."""

    dimensions: int

    def encode(self, block: Block) -> tuple[Floats, Floats]:
        """The means and the standard deviations of the rows' vectors."""

    def decode(self, latents: Floats, rng: np.random.Generator) -> Block:
        """One row drawn given each vector."""

    def log_likelihood(self, block: Block, latents: Floats) -> Floats:
        """log p(row | vector), with the densities of numbers in their own units."""


@runtime_checkable
class Discriminating(Protocol):
    """A model that was trained against a discriminator, and keeps it."""

    def realness(self, block: Block) -> Floats:
        """The discriminator's log-odds that each row is real."""


class NoColumns:
    """The model of a table in which nothing varies."""

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        return Block.of([], [], rows)

    def sample_after(self, context: Block, rng: np.random.Generator) -> Block:
        return self.sample(len(context), rng)

    def state(self) -> dict[str, np.ndarray]:
        return {}


class Method(Settings):
    """The settings of a way to learn a table."""

    keeps_rows: ClassVar[bool] = False  # such a method is a baseline, and is never saved
    has_steps: ClassVar[bool] = False  # it trains in the shared loop, so a team can train it
    takes_start: ClassVar[bool] = False  # it can begin from an earlier model's weights
    takes_context: ClassVar[bool] = False  # which related tables and sequences need

    @property
    def caveat(self) -> str:
        """What a user must be told of the rows, if anything."""
        close = f"{self.name} is a baseline that stays close to real rows. Do not share its output."
        return close if self.keeps_rows else ""

    def check_can_be_saved(self) -> None:
        """Refuse a method whose model is the real rows."""
        if self.keeps_rows:
            raise LookalikeError(
                f"{self.name} draws from the real rows themselves, so it has no model that is safe "
                "to save. Use `synth`, or another method."
            )

    @abstractmethod
    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        """Learn from the training rows."""

    def restore(self, domain: Domain, state: Mapping[str, np.ndarray]) -> Model:
        """The model whose state was saved. A method that keeps rows has none."""
        raise TypeError(f"{self.name} is never saved")
