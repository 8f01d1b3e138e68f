"""The inputs of a method, and the interfaces of a fitted model."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import ClassVar, Literal, Protocol, Self, runtime_checkable

import numpy as np

from lookalike.arrays import Flags, Floats, Integers
from lookalike.errors import LookalikeError
from lookalike.models.run import Run
from lookalike.records import Record, Settings
from lookalike.summaries import Constraint, Marginal, Shares


@dataclass(frozen=True)
class Domain:
    """The protected marginal distribution of each column of a `Block`, and the row count.

    `numbers` describes the numeric columns and `categories` the categorical columns.
    """

    rows: int
    numbers: list[Marginal]
    categories: list[Shares]
    targets: tuple[int, ...] = ()  # the columns to be predicted, numbered as in `Block.column`
    context: "Domain | None" = None  # further columns, which are conditioned on and not sampled
    # Whether the context's first categorical columns are this domain's, from the previous row.
    has_lag_features: bool = False

    @property
    def whole(self) -> "Domain":
        """This domain with the context's columns appended."""
        more = self.context or Domain(self.rows, [], [])
        return Domain(self.rows, self.numbers + more.numbers, self.categories + more.categories)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.numbers) + len(self.categories)

    @property
    def sizes(self) -> list[int]:
        """The number of categories in each categorical column."""
        return [len(category.shares) for category in self.categories]

    @property
    def label(self) -> int | None:
        """The index of the first target among the categorical columns, if it is categorical."""
        if self.targets and self.targets[0] >= len(self.numbers):
            return self.targets[0] - len(self.numbers)
        return None


@dataclass(frozen=True)
class Block:
    """Rows as two arrays of shape (column, row): numbers, NaN if missing, and category codes."""

    numbers: Floats
    codes: Integers
    context: "Block | None" = None  # the values that each row is conditioned on

    @classmethod
    def of(cls, numbers: Sequence[Floats], codes: Sequence[Integers], rows: int) -> Self:
        """Stack columns into a block. Either list may be empty."""
        return cls(
            np.array(numbers, dtype=np.float64).reshape(len(numbers), rows),
            np.array(codes, dtype=np.int64).reshape(len(codes), rows),
        )

    @classmethod
    def joined(cls, blocks: Iterable[Self]) -> Self:
        """Concatenate the rows of several blocks, without their contexts."""
        numbers, codes = zip(*((block.numbers, block.codes) for block in blocks), strict=True)
        return cls(np.hstack(numbers), np.hstack(codes))

    def column(self, index: int) -> np.ndarray:
        """Return one column. The numeric columns are numbered before the categorical columns."""
        first_code = len(self.numbers)
        return self.numbers[index] if index < first_code else self.codes[index - first_code]

    def __getitem__(self, rows: slice | np.ndarray) -> Self:
        chosen = np.arange(len(self))[rows]  # `take` keeps each column contiguous
        numbers, codes = self.numbers.take(chosen, axis=1), self.codes.take(chosen, axis=1)
        return type(self)(numbers, codes, None if self.context is None else self.context[chosen])

    @classmethod
    def beside(cls, *blocks: "Block") -> Self:
        """Concatenate the columns of several blocks."""
        return cls(np.vstack([b.numbers for b in blocks]), np.vstack([b.codes for b in blocks]))

    @property
    def whole(self) -> "Block":
        """This block with the context's columns appended."""
        return self if self.context is None else Block.beside(self, self.context)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.numbers) + len(self.codes)

    def __len__(self) -> int:
        return int(self.numbers.shape[1])


@dataclass(frozen=True)
class Start:
    """A fitted model to fine-tune, and how the new domain maps onto the model's domain.

    Columns are numbered as in `Block.column`. A column that is not in `columns` starts afresh.
    """

    model: "Model"
    columns: Mapping[int, int]  # new column -> old column
    codes: Mapping[int, Integers]  # new categorical column -> the old code of each code, or -1
    context: "Start | None" = None  # the same mapping between the two domains' contexts


@dataclass(frozen=True)
class Training:
    """Shuffled training blocks, which can be iterated repeatedly, and validation rows.

    The validation rows belong to other people than the training rows, unless the table is too
    small.
    """

    blocks: Iterable[Block]
    rows: int
    validation: Block
    start: Start | None = None
    is_one_of_many: bool = False  # whether so many short tables are fitted that fixed costs matter

    def everything(self) -> Iterable[Block]:
        """The validation and training blocks together, for a method that does not validate."""
        return chain([self.validation], self.blocks)


class Outcome(Record):
    """How training ended."""

    steps: int = 0
    ended_by: Literal["plan", "validation", "time limit"] = "plan"

    @property
    def cut_short(self) -> bool:
        """Whether the time limit ended training, so that the seed does not reproduce the model."""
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
        """Draw rows. Each follows the model's distribution, and `rng` is the only randomness."""

    def state(self) -> dict[str, np.ndarray]:
        """The arrays from which `Method.restore` rebuilds the model."""


@runtime_checkable
class Likelihood(Protocol):
    """A model that knows how probable a row is."""

    def log_prob(self, block: Block) -> Floats:
        """Return each row's log-probability, given `block.context` if the model has a context.

        A number on a grid contributes its probability, and any other number its density.
        """


@runtime_checkable
class Conditional(Protocol):
    """A model that draws some columns given others. Columns are numbered as in `Block.column`."""

    def sample_given(
        self, tries: int, constraints: Mapping[int, Constraint], rng: np.random.Generator
    ) -> Block:
        """Draw rows that meet the constraints. `tries` proposals may yield fewer rows, or none."""

    def complete(
        self,
        block: Block,
        known: Flags,
        constraints: Mapping[int, Constraint],
        draws: int,
        rng: np.random.Generator,
    ) -> tuple[Block, Floats]:
        """Return at least `draws` completions of each row in turn, and log-weights (row, draw).

        `known` is (column, row), and the constraints apply to the other cells. A row's mean weight
        estimates the probability of its known cells. A model with a context conditions on
        `block.context`; `known` and the completions cover only the block's own columns.
        """


@runtime_checkable
class Quantiles(Protocol):
    """A model that can compute each numeric column's distribution function."""

    def cdf(self, number: int, values: Floats) -> Floats:
        """Return P(X <= value | X is not missing) for the numeric column at index `number`."""


@runtime_checkable
class Latent(Protocol):
    """A model that draws a row given a standard normal vector. Vectors are (dimension, row)."""

    dimensions: int

    def encode(self, block: Block) -> tuple[Floats, Floats]:
        """Return the means and standard deviations of q(vector | row)."""

    def decode(self, latents: Floats, rng: np.random.Generator) -> Block:
        """Draw one row given each vector."""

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
    """The settings of a synthesis method, and the code that fits it."""

    keeps_rows: ClassVar[bool] = False  # such a method is a baseline, and is never saved
    takes_start: ClassVar[bool] = False  # it can begin from an earlier model's weights
    # It can condition on a context, as related tables need. Its model then also has
    # `sample_after(context, rng)`, which draws one row given each row of the context.
    takes_context: ClassVar[bool] = False

    @property
    def caveat(self) -> str:
        """A warning to show with the method's output, or an empty string."""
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
        """Rebuild a model from its saved state. A method that keeps real rows has no state."""
        raise TypeError(f"{self.name} is never saved")
