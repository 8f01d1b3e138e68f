"""Several networks, each of which draws its share of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.base import Block, Domain
from lookalike.models.threads import side_by_side


@dataclass(frozen=True)
class Ensemble:
    """An even mixture. The members' errors differ, so in the mixture they partly cancel."""

    members: list[Sampler]

    @classmethod
    def restore(cls, domain: Domain, state: Mapping[str, np.ndarray], members: int) -> Self:
        """The ensemble whose state this is."""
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
        generators = rng.spawn(len(self.members))
        jobs = [partial(m.sample, each, g) for m, g in zip(self.members, generators, strict=True)]
        blocks = side_by_side(jobs)
        order = rng.permutation(each * len(blocks))[:rows]
        return Block(
            np.hstack([block.numbers for block in blocks]).take(order, axis=1),
            np.hstack([block.codes for block in blocks]).take(order, axis=1),
        )
