"""The synthesis methods, which work on arrays. PyTorch is imported only to fit or load one."""

from collections.abc import Mapping

from lookalike.models.autoregressive import Autoregressive
from lookalike.models.base import (
    Block,
    Conditional,
    Discriminating,
    Domain,
    Latent,
    Likelihood,
    Method,
    Model,
    NoColumns,
    Outcome,
    Quantiles,
    Start,
    Training,
)
from lookalike.models.checkpoints import Checkpoints
from lookalike.models.condensation import Condensation
from lookalike.models.copula import Copula
from lookalike.models.ctgan import CTABGAN, CTGAN, TVAE
from lookalike.models.distvae import DistVAE
from lookalike.models.graphical import AIM, MST, PrivateMethod
from lookalike.models.run import Progress, Run, Workers
from lookalike.models.smote import SMOTE
from lookalike.models.tabddpm import TabDDPM
from lookalike.models.tablegan import TableGAN
from lookalike.records import named

__all__ = [
    "AIM",
    "CTABGAN",
    "CTGAN",
    "METHODS",
    "MST",
    "SMOTE",
    "TVAE",
    "Autoregressive",
    "Block",
    "Checkpoints",
    "Condensation",
    "Conditional",
    "Copula",
    "Discriminating",
    "DistVAE",
    "Domain",
    "Latent",
    "Likelihood",
    "Method",
    "Model",
    "NoColumns",
    "Outcome",
    "PrivateMethod",
    "Progress",
    "Quantiles",
    "Run",
    "Start",
    "TabDDPM",
    "TableGAN",
    "Training",
    "Workers",
    "method_named",
]

METHODS: list[type[Method]] = [
    Autoregressive,
    DistVAE,
    TabDDPM,
    TableGAN,
    CTGAN,
    TVAE,
    CTABGAN,
    Copula,
    SMOTE,
    Condensation,
    AIM,
    MST,
]


def method_named(name: str, settings: Mapping[str, object] | None = None) -> Method:
    """Return the method of this name, with the given settings in place of its defaults."""
    return named(METHODS, name, settings)
