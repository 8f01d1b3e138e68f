"""Missing numbers, for the methods that have no place for them."""

from dataclasses import replace

import numpy as np

from lookalike.models.base import Block, Domain
from lookalike.summaries import Shares


class Gaps:
    """Gives each number that can be missing a flag, as one more category after the real ones."""

    def __init__(self, domain: Domain) -> None:
        self.numbers = [index for index, number in enumerate(domain.numbers) if number.missing]
        self.first_flag = len(domain.categories)
        missing = [domain.numbers[index].missing for index in self.numbers]
        flags = [Shares(shares=[1 - share, share]) for share in missing]
        self.domain = replace(domain, categories=[*domain.categories, *flags])

    def filled(self, block: Block, rng: np.random.Generator | None = None) -> Block:
        """Rows with their flags. A gap gets a draw from its column, or else the median."""
        numbers, gaps = block.numbers.copy(), np.isnan(block.numbers[self.numbers])
        for index, gap in zip(self.numbers, gaps, strict=True):
            levels = rng.uniform(1e-9, 1, gap.sum()) if rng else np.array([0.5])
            numbers[index, gap] = self.domain.numbers[index].quantile(levels)
        return Block(numbers, np.vstack([block.codes, gaps]))

    def emptied(self, block: Block) -> Block:
        """Rows without their flags, and with the numbers that those mark missing."""
        numbers, flags = block.numbers.copy(), block.codes[self.first_flag :]
        numbers[self.numbers] = np.where(flags, np.nan, numbers[self.numbers])
        return Block(numbers, block.codes[: self.first_flag])
