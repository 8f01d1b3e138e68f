"""TabDDPM: Gaussian diffusion on the numbers, and multinomial diffusion on the categories."""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from lookalike.models.base import Domain
from lookalike.models.neural import BatchSize, NeuralMethod, Rate, State, Widths

if TYPE_CHECKING:
    from lookalike.models.neural.generative import Generative

_PAPER = {"steps": 30_000, "batch_size": 4_096, "learning_rate": 2e-3, "schedule": "linear"}
_PAPER_WIDTHS = (256, 1_024, 1_024, 1_024, 1_024, 256)


class TabDDPM(NeuralMethod):
    """One network learns to undo noise that is added to a row in `timesteps` small steps.

    After Kotelnikov et al. (2023). A categorical target is not diffused: it is drawn first, and the
    network is conditioned on it. The preset `paper` has the settings that they tuned for the adult
    table.

    >>> import lookalike as ll
    >>> ll.TabDDPM(sampler="ddim", sampling_steps=20).timesteps
    100
    """

    most_epochs, most_steps, halving_width = 5_000, 24_000, 200
    presets = {"paper": _PAPER | {"hidden": _PAPER_WIDTHS, "sampling_steps": 100, "ties": "middle"}}

    name: Literal["tabddpm"] = "tabddpm"
    batch_size: BatchSize = 512
    learning_rate: Rate = 1e-3
    hidden: Widths = (256, 256, 256)
    """The widths of the hidden layers."""
    dropout: float = Field(default=0, ge=0, lt=1)
    timesteps: int = Field(default=100, ge=1, le=10_000)
    """Steps from a row to pure noise."""
    noise: Literal["cosine", "linear"] = "cosine"
    """How the noise grows over those steps."""
    sampling_steps: int = Field(default=50, ge=1)
    """The number of denoising steps in sampling, up to `timesteps`."""
    sampler: Literal["ancestral", "ddim"] = "ancestral"
    """`ddim` adds no noise to the numbers on the way back."""
    ties: Literal["spread", "middle"] = "spread"
    """Whether the quantile transform spreads tied values over their jump in the CDF."""

    def network(self, domain: Domain, rng: np.random.Generator, saved: State) -> "Generative":
        from lookalike.models.tabddpm.network import Network

        return Network(self, domain, rng)
