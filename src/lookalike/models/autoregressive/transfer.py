"""Starting a network from one that learned other rows of the same columns."""

import numpy as np
import torch

from lookalike.models.autoregressive.heads import BUMPS
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.base import Domain, Start
from lookalike.summaries import Integers


def order_like(old: Sampler, domain: Domain, start: Start) -> Integers:
    """The old network's order, with any new columns last."""
    turns = {ours: old.order.index(theirs) for ours, theirs in _pairs(domain, old.domain, start)}
    return np.argsort(
        [turns.get(column, len(old.order)) for column in range(domain.width)], kind="stable"
    )


@torch.no_grad()
def take_over(new: Network, domain: Domain, sampler: Sampler, start: Start) -> None:
    """Copy each weight that means the same in both.

    A number is seen by its rank, so its weights carry over even if its range has moved. Those of
    its own values, and of levels that are new, start afresh.
    """
    old, pairs = sampler.network, _pairs(domain, sampler.domain, start)
    ours, theirs = torch.tensor(pairs, dtype=torch.int64).view(-1, 2).T
    new.layers[:], new.biases[:, ours] = old.layers, old.biases[:, theirs]
    heard = old.mixing()[theirs][:, theirs] / new.pulls[ours][:, ours].clamp(min=0.01)
    new.attention[ours[:, None], ours] = heard - 1
    for column, source in pairs:
        index, old_index = column - len(domain.categories), source - len(sampler.domain.categories)
        if index >= 0 and new.number_head and old.number_head:
            gains = np.r_[1, 1, old.structure.gains[old_index] / new.structure.gains[index]]
            new.basis_embeddings[index] = (
                old.basis_embeddings[old_index] * torch.tensor(gains)[:, None].float()
            )
            head, old_head = new.number_head, old.number_head
            rows, old_rows = (
                (h.bumps * np.arange(3)[:, None] + np.arange(BUMPS)).ravel()
                for h in (head, old_head)
            )
            for name in ("weight", "bias"):
                getattr(head.linear, name)[index, rows] = getattr(old_head.linear, name)[
                    old_index, old_rows
                ]
            continue
        codes = start.codes[len(domain.numbers) + column]
        levels = np.flatnonzero(codes >= 0)
        embeddings = old.level_embeddings[old.first_inputs[source] + codes[levels]]
        new.level_embeddings[new.first_inputs[column] + levels] = embeddings
        (own, place), (other, old_place) = new.category_head(column), old.category_head(source)
        own.weight[place, levels] = other.weight[old_place, codes[levels]]
        own.bias[place, levels] = other.bias[old_place, codes[levels]]


def _pairs(domain: Domain, old: Domain, start: Start) -> list[tuple[int, int]]:
    """The columns that both have, as networks number them: categories first."""
    return [
        ((ours + len(domain.categories)) % domain.width, (theirs + len(old.categories)) % old.width)
        for ours, theirs in start.columns.items()
    ]
