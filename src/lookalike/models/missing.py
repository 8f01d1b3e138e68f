"""Missing numbers, for the methods that cannot represent them."""

from dataclasses import replace

import numpy as np

from lookalike.models.base import Block, Domain
from lookalike.summaries import Shares


class MissingIndicators:
    """Adds a binary categorical column for each numeric column that has missing values."""

    def __init__(self, domain: Domain) -> None:
        self.numbers = [index for index, number in enumerate(domain.numbers) if number.missing]
        self.first_flag = len(domain.categories)
        missing = [domain.numbers[index].missing for index in self.numbers]
        flags = [Shares(shares=[1 - share, share]) for share in missing]
        self.domain = replace(domain, categories=[*domain.categories, *flags])

    def filled(self, block: Block, rng: np.random.Generator | None = None) -> Block:
        """Append the indicators. Impute from the marginal, or with the median without `rng`."""
        numbers, flags = block.numbers.copy(), np.isnan(block.numbers[self.numbers])
        for index, is_missing in zip(self.numbers, flags, strict=True):
            q = rng.uniform(1e-9, 1, is_missing.sum()) if rng else np.array([0.5])
            numbers[index, is_missing] = self.domain.numbers[index].quantile(q)
        return Block(numbers, np.vstack([block.codes, flags]))

    def emptied(self, block: Block) -> Block:
        """Remove the indicators, and set the numbers that they mark to NaN."""
        numbers, flags = block.numbers.copy(), block.codes[self.first_flag :]
        numbers[self.numbers] = np.where(flags, np.nan, numbers[self.numbers])
        return Block(numbers, block.codes[: self.first_flag])
