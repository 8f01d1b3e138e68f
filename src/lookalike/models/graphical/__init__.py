"""The methods with a guarantee: graphical models of noisy counts. `private` fits them."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from lookalike.errors import LookalikeError
from lookalike.models.base import Domain, Method, Model, Outcome, Training
from lookalike.models.run import Run


class PrivateMethod(Method):
    """Never sees rows, only what the ledger of a privacy budget gives it."""

    @property
    def needs_budget(self) -> str:
        """Why it cannot be fitted as other methods are."""
        return f"{self.name} is for differential privacy. Fit it with --epsilon."

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        raise LookalikeError(self.needs_budget)

    def restore(self, domain: Domain, state: Mapping[str, np.ndarray]) -> Model:
        from lookalike.models.graphical.model import Graphical

        return Graphical.restore(domain, state)


class MST(PrivateMethod):
    """Measures the pairs of a privately chosen spanning tree (McKenna et al. 2021)."""

    name: Literal["mst"] = "mst"


class AIM(PrivateMethod):
    """Round by round, measures the columns that the model has most wrong (McKenna et al. 2022)."""

    name: Literal["aim"] = "aim"
    degree: int = Field(default=2, ge=2, le=3)
    """The most columns that are measured together."""
    max_cells: int = Field(default=60_000, ge=100, le=10_000_000)
    """The size to which the model may grow. Its time grows in proportion."""
