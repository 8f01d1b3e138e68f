"""Several networks, each of which draws its share of the rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

from lookalike.models.autoregressive import conditioning
from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.base import Block, Domain
from lookalike.models.threads import Result, on_drawing_threads
from lookalike.summaries import Floats, Wish

FEW_ROWS = 1_000


@dataclass(frozen=True)
class Ensemble:
    """An even mixture. The members' errors differ, so in the mixture they partly cancel."""

    members: list[Sampler]
    block_rows = 16_384  # rows are so quick that a shorter block goes mostly on calls

    @classmethod
    def restore(cls, domain: Domain, state: Mapping[str, np.ndarray]) -> Self:
        """The ensemble whose state this is."""
        members = len({name.partition(".")[0] for name in state})
        return cls([Sampler.restore(domain, state, f"{index}.") for index in range(members)])

    def state(self) -> dict[str, np.ndarray]:
        """Each member's arrays, under its number."""
        states = enumerate(member.state() for member in self.members)
        return {
            f"{index}.{name}": array for index, state in states for name, array in state.items()
        }

    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        """Equally many rows from each member, shuffled together."""
        each = -(-rows // len(self.members))
        drawn = Block.joined(self._of_each(lambda member, own: member.sample(each, own), rng))
        return drawn[rng.permutation(len(drawn))[:rows]]

    def sample_after(self, context: Block, rng: np.random.Generator) -> Block:
        """The rows are dealt out to the members at random. A few rows are not worth threads."""
        order = rng.permutation(len(context))
        if len(order) < FEW_ROWS:
            return self.members[rng.integers(len(self.members))].sample(len(order), rng, context)
        hands = dict(zip(self.members, np.array_split(order, len(self.members)), strict=True))
        drawn = self._of_each(lambda m, g: m.sample(len(hands[m]), g, context[hands[m]]), rng)
        return Block.joined(drawn)[np.argsort(order)]

    def sample_given(
        self, tries: int, wishes: Mapping[int, Wish], rng: np.random.Generator
    ) -> Block:
        """What each member keeps of its share of the tries, shuffled together."""
        each = -(-tries // len(self.members))
        rows = Block.joined(
            self._of_each(lambda m, g: conditioning.sample_given(m, each, wishes, g), rng)
        )
        return rows[rng.permutation(len(rows))]

    def complete(
        self,
        block: Block,
        known: NDArray[np.bool_],
        wishes: Mapping[int, Wish],
        draws: int,
        rng: np.random.Generator,
    ) -> tuple[Block, Floats]:
        """Each member's share of the draws. Their orders differ, so each suits other gaps."""
        members, each = len(self.members), -(-draws // len(self.members))
        found = self._of_each(
            lambda m, g: conditioning.complete(m, block, known, wishes, each, g), rng
        )
        by_row = np.arange(members * len(block) * each).reshape(members, -1, each).swapaxes(0, 1)
        return Block.joined(b for b, _ in found)[by_row.ravel()], np.hstack(
            [logs for _, logs in found]
        )

    def log_prob(self, block: Block) -> Floats:
        """The logarithm of the members' mean probability."""
        known = np.ones((block.width, len(block)), dtype=bool)
        logs = self.complete(block, known, {}, 1, np.random.default_rng(0))[1]
        return logsumexp(logs, axis=1) - np.log(len(self.members))

    def _of_each(
        self, job: Callable[[Sampler, np.random.Generator], Result], rng: np.random.Generator
    ) -> list[Result]:
        pairs = zip(self.members, rng.spawn(len(self.members)), strict=True)
        return on_drawing_threads([partial(job, *pair) for pair in pairs])
