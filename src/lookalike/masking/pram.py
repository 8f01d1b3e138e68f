"""Invariant post-randomisation."""

from typing import Literal

import numpy as np
import polars as pl
from pydantic import Field

from lookalike.arrays import Floats, Integers
from lookalike.errors import LookalikeError
from lookalike.masking.base import Masker, MaskingInput


class PRAM(Masker):
    """Randomises categorical columns so that the categories' shares p hold on average.

        R = alpha P B + (1 - alpha) I,    B[k, j] = P[j, k] p_j / sum over i of P[i, k] p_i

    P keeps a category with a chance drawn from U(pd, 1), and otherwise moves it uniformly to
    another. B undoes P by Bayes' rule, so p R = p. Numbers and times are left as they are.

    >>> import lookalike as ll
    >>> ll.PRAM(pd=0.6)  # for ll.mask(table, method)
    PRAM(name='pram', pd=0.6, alpha=0.5)
    """

    dial = [{"pd": pd} for pd in (0.9, 0.6, 0.3)]

    name: Literal["pram"] = "pram"
    pd: float = Field(default=0.8, ge=0, le=1)
    """The least chance that P keeps a category."""
    alpha: float = Field(default=0.5, ge=0, le=1)
    """The share of the cells that pass through P and B."""

    def apply(self, rows: MaskingInput, rng: np.random.Generator) -> list[pl.Series]:
        if not (names := [name for name in rows.quasi if not rows.is_ordered(name)]):
            raise LookalikeError("pram masks categories, and there is none. Use another method.")
        columns = []
        for name in names:
            codes = rows.codes(name)
            categories = rows.frame[name].gather(np.unique(codes, return_index=True)[1])
            columns.append(categories.gather(self.redraw(codes, rng)))
        return columns

    def redraw(self, codes: Integers, rng: np.random.Generator) -> Integers:
        """Apply P and then B, without ever forming a matrix of all pairs of categories."""
        shares = np.bincount(codes) / len(codes)
        if (size := len(shares)) == 1:
            return codes
        keeps = rng.uniform(self.pd, 1, size)
        others = (codes + rng.integers(1, size, len(codes))) % size
        moved = np.where(rng.random(len(codes)) < keeps[codes], codes, others)
        stayed, left = shares * keeps, shares * (1 - keeps) / (size - 1)
        stays = rng.random(len(codes)) * (stayed + left.sum() - left)[moved] <= stayed[moved]
        back = np.where(stays, moved, _another(moved, left, rng))
        return np.where(rng.random(len(codes)) < self.alpha, back, codes)


def _another(codes: Integers, weights: Floats, rng: np.random.Generator) -> Integers:
    """For each code, a different one drawn by the weights."""
    ends = np.cumsum(weights)
    at = rng.random(len(codes)) * (ends[-1] - weights[codes])
    at += weights[codes] * (at >= (ends - weights)[codes])
    return np.searchsorted(ends, at, side="right").clip(max=len(weights) - 1)
