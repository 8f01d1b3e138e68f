"""Synthetic tables that behave like a real one and hold nobody's row.

>>> import lookalike as ll
>>> model = ll.fit(ll.example_table(500), seed=0)
>>> model.sample(3, seed=1).shape
(3, 14)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lookalike import metrics
    from lookalike.errors import LookalikeError
    from lookalike.example import example_table
    from lookalike.masking import PRAM, Microaggregation, Mondrian, mask
    from lookalike.models import (
        AIM,
        CTABGAN,
        CTGAN,
        MST,
        SMOTE,
        TVAE,
        Autoregressive,
        Condensation,
        Copula,
        DistVAE,
        TabDDPM,
        TableGAN,
    )
    from lookalike.report import Comparison, Report
    from lookalike.synthesis import Synthesizer, fit, load
    from lookalike.workflows import compare, evaluate, quiz

__version__ = "0.1.0"
__all__ = [
    "AIM",
    "CTABGAN",
    "CTGAN",
    "MST",
    "PRAM",
    "SMOTE",
    "TVAE",
    "Autoregressive",
    "Comparison",
    "Condensation",
    "Copula",
    "DistVAE",
    "LookalikeError",
    "Microaggregation",
    "Mondrian",
    "Report",
    "Synthesizer",
    "TabDDPM",
    "TableGAN",
    "compare",
    "evaluate",
    "example_table",
    "fit",
    "load",
    "mask",
    "metrics",
    "quiz",
]

# Each name is imported on first use, so that the command starts at once.
_NAMES = {
    "errors": "LookalikeError",
    "example": "example_table",
    "masking": "Microaggregation Mondrian PRAM mask",
    "models": "Autoregressive DistVAE TabDDPM TableGAN AIM MST "
    "CTABGAN CTGAN Condensation Copula SMOTE TVAE",
    "report": "Comparison Report",
    "synthesis": "Synthesizer fit load",
    "workflows": "compare evaluate quiz",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("lookalike.metrics")
    for module, names in _NAMES.items():
        if name in names.split():
            return getattr(import_module(f"lookalike.{module}"), name)
    raise AttributeError(f"module 'lookalike' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
