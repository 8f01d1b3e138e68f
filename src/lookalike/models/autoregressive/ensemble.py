"""Several networks, each of which draws its share of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import logsumexp

from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.base import Block, Domain
from lookalike.models.threads import side_by_side
from lookalike.summaries import Floats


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
        return Block.joined(side_by_side(jobs))[rng.permutation(each * len(jobs))[:rows]]

    def log_prob(self, block: Block) -> Floats:
        """The logarithm of the members' mean probability."""
        logs = side_by_side([partial(member.log_prob, block) for member in self.members])
        return logsumexp(logs, axis=0) - np.log(len(logs))
