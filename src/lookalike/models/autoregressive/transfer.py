"""Initialising a network from a fitted network, for fine-tuning."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch

from lookalike.arrays import Integers
from lookalike.models.autoregressive.heads import COMPONENTS
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.sampler import Sampler
from lookalike.models.base import Domain, Start


class _Match(NamedTuple):
    """A column of both networks, by its index in each."""

    new: int
    old: int
    old_codes: Integers | None  # for a categorical column


def order_like(old: Sampler, domain: Domain, start: Start) -> Integers:
    """The column order: context first, then as in the old network, with new columns last."""
    turns = np.full(domain.whole.width, len(old.order))
    for match in _matches(domain, old.domain, start):
        turns[match.new] = old.order.index(match.old)
    is_drawn = np.isin(np.arange(len(turns)), _network_indices(domain)[0])
    return np.lexsort([turns, is_drawn])


@torch.no_grad()
def copy_weights(new: Network, domain: Domain, sampler: Sampler, start: Start) -> None:
    """Copy each weight that has the same meaning in both networks.

    A network sees a number by its rank, so the weights carry over even if the range has moved.
    The weights of frequent values, of new categories and of unmatched columns start afresh.
    """
    old, matches = sampler.network, list(_matches(domain, sampler.domain, start))
    ours, theirs = torch.tensor([match[:2] for match in matches], dtype=torch.int64).view(-1, 2).T
    new.layers[:], new.biases[:, ours] = old.layers, old.biases[:, theirs]
    ratios = old.mixing()[theirs][:, theirs] / new.attention_prior[ours][:, ours].clamp(min=0.01)
    new.attention[ours[:, None], ours] = ratios - 1
    first_number, old_first_number = len(domain.whole.sizes), len(sampler.domain.whole.sizes)
    for column, old_column, codes in matches:
        if codes is None:
            _copy_number(new, column - first_number, old, old_column - old_first_number)
        else:
            _copy_category(new, column, old, old_column, codes)


def _copy_number(new: Network, index: int, old: Network, old_index: int) -> None:
    """Copy a number's embedding and, unless it is context, the mixture components of its head."""
    gains = torch.tensor(np.r_[1, 1, old.structure.gains[old_index] / new.structure.gains[index]])
    new.basis_embeddings[index] = old.basis_embeddings[old_index] * gains[:, None].float()
    head, old_head = new.number_head, old.number_head
    if head and old_head and index < len(new.sources):
        rows, old_rows = (
            (h.components * np.arange(3)[:, None] + np.arange(COMPONENTS)).ravel()
            for h in (head, old_head)
        )
        head.linear.weight[index, rows] = old_head.linear.weight[old_index, old_rows]
        head.linear.bias[index, rows] = old_head.linear.bias[old_index, old_rows]


def _copy_category(
    new: Network, column: int, old: Network, old_column: int, old_codes: Integers
) -> None:
    """Copy the embeddings of the shared categories and, unless they are context, their logits."""
    codes = np.flatnonzero(old_codes >= 0)
    embeddings = old.level_embeddings[old.first_inputs[old_column] + old_codes[codes]]
    new.level_embeddings[new.first_inputs[column] + codes] = embeddings
    if column not in new.head_order:
        return
    (head, place), (old_head, old_place) = new.category_head(column), old.category_head(old_column)
    head.weight[place, codes] = old_head.weight[old_place, old_codes[codes]]
    head.bias[place, codes] = old_head.bias[old_place, old_codes[codes]]
    if head.echo and old_head.echo:
        head.echo.weight[place] = old_head.echo.weight[old_place]
        head.echo.bias[place] = old_head.echo.bias[old_place]


def _matches(domain: Domain, old: Domain, start: Start) -> Iterator[_Match]:
    """The drawn columns that both domains have, and then the context columns that both have."""
    starts = [start, start.context if domain.context and old.context else None]
    parts = zip(starts, _network_indices(domain), _network_indices(old), strict=True)
    for part, indices, old_indices in parts:
        if part:
            for ours, theirs in part.columns.items():
                codes = part.codes[ours] if indices[ours] < len(domain.whole.sizes) else None
                yield _Match(indices[ours], old_indices[theirs], codes)


def _network_indices(domain: Domain) -> tuple[list[int], list[int]]:
    """The network's index of each column of a `Block`, and of each column of the block's context.

    A block counts numbers first. A network counts the drawn categories, the context's categories,
    the drawn numbers and then the context's numbers.
    """
    first_number = len(domain.whole.sizes)
    codes, numbers = range(first_number), range(first_number, domain.whole.width)
    own_codes, own_numbers = len(domain.categories), len(domain.numbers)
    drawn = [*numbers[:own_numbers], *codes[:own_codes]]
    return drawn, [*numbers[own_numbers:], *codes[own_codes:]]
