"""The differentially private methods: graphical models, which `private` fits to noisy counts."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from lookalike.errors import LookalikeError
from lookalike.models.base import Domain, Method, Model, Outcome, Training
from lookalike.models.run import Run


class PrivateMethod(Method):
    """A method that never sees rows, only noisy measurements paid for from a privacy budget."""

    @property
    def needs_budget(self) -> str:
        """The error message for a fit without a privacy budget."""
        return f"{self.name} is for differential privacy. Fit it with --epsilon."

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        raise LookalikeError(self.needs_budget)

    def restore(self, domain: Domain, state: Mapping[str, np.ndarray]) -> Model:
        from lookalike.models.graphical.model import Graphical

        return Graphical.restore(domain, state)


class MST(PrivateMethod):
    """Measures the pairs of a privately chosen spanning tree (McKenna et al. 2021).

    >>> import lookalike as ll
    >>> ll.MST()  # for ll.fit(table, method, epsilon=1, schema=schema)
    MST(name='mst')
    """

    name: Literal["mst"] = "mst"


class AIM(PrivateMethod):
    """In each round, measures the marginal that the model fits worst (McKenna et al. 2022).

    >>> import lookalike as ll
    >>> ll.AIM(degree=3)  # for ll.fit(table, method, epsilon=1, schema=schema)
    AIM(name='aim', degree=3, max_cells=60000)
    """

    name: Literal["aim"] = "aim"
    degree: int = Field(default=2, ge=2, le=3)
    """The most columns that are measured together."""
    max_cells: int = Field(default=60_000, ge=100, le=10_000_000)
    """The size to which the model may grow. Its time grows in proportion."""
