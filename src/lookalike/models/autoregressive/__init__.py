"""The default method: each column is drawn given the columns before it."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from pydantic import Field

from lookalike.models.base import Domain, Method, Model, Outcome, Training
from lookalike.models.run import Run


class Autoregressive(Method):
    """One small network gives each column's whole distribution, given the columns before it.

        p(row) = product over columns j of p(x_j | x_1, ..., x_(j-1))

    It is trained by maximum likelihood. Settings left at None are chosen from the table.

    >>> import lookalike as ll
    >>> method = ll.Autoregressive(networks=4)  # for ll.fit(table, method)
    >>> method.networks, method.epochs
    (4, None)
    """

    takes_context = takes_start = True

    name: Literal["autoregressive"] = "autoregressive"
    networks: int | None = Field(default=None, ge=1, le=16)
    """The number of networks in the ensemble: 2, or up to 16 if a time limit allows."""
    width: int | None = Field(default=None, ge=4, le=1024)
    """The size of the network's hidden layers."""
    epochs: float | None = Field(default=None, gt=0, le=10_000)
    """Passes over the table, unless the validation rows stop training sooner."""
    batch_size: int | None = Field(default=None, ge=1, le=65_536)
    """Rows in a training step."""

    def fit(self, domain: Domain, training: Training, run: Run) -> tuple[Model, Outcome]:
        from lookalike.models.autoregressive.fit import fit

        return fit(self, domain, training, run)

    def restore(self, domain: Domain, state: Mapping[str, np.ndarray]) -> Model:
        from lookalike.models.autoregressive.ensemble import Ensemble

        return Ensemble.restore(domain, state)
