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
    from lookalike.api.compare import compare
    from lookalike.api.evaluate import evaluate, quiz
    from lookalike.api.fit import fit, inspect, load
    from lookalike.errors import Decisions, LookalikeError, Notice
    from lookalike.example import example_table, example_tables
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
    from lookalike.schema import Schema
    from lookalike.synthesis import Synthesizer

    RelatedReport = Report
    RelatedSynthesizer = SequenceSynthesizer = Synthesizer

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
    "Decisions",
    "DistVAE",
    "LookalikeError",
    "Microaggregation",
    "Mondrian",
    "Notice",
    "RelatedReport",
    "RelatedSynthesizer",
    "Report",
    "Schema",
    "SequenceSynthesizer",
    "Synthesizer",
    "TabDDPM",
    "TableGAN",
    "compare",
    "evaluate",
    "example_table",
    "example_tables",
    "fit",
    "inspect",
    "load",
    "mask",
    "metrics",
    "quiz",
]

# Each name is imported on first use, so that the command starts at once.
_NAMES = {
    "errors": "Decisions LookalikeError Notice",
    "example": "example_table example_tables",
    "masking": "Microaggregation Mondrian PRAM mask",
    "models": "Autoregressive DistVAE TabDDPM TableGAN AIM MST "
    "CTABGAN CTGAN Condensation Copula SMOTE TVAE",
    "report": "Comparison Report",
    "schema": "Schema",
    "synthesis": "Synthesizer",
    "api.compare": "compare",
    "api.evaluate": "evaluate quiz",
    "api.fit": "fit inspect load",
}
_ALIASES = {
    "RelatedReport": "Report",
    "RelatedSynthesizer": "Synthesizer",
    "SequenceSynthesizer": "Synthesizer",
}


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("lookalike.metrics")
    name = _ALIASES.get(name, name)
    for module, names in _NAMES.items():
        if name in names.split():
            return getattr(import_module(f"lookalike.{module}"), name)
    raise AttributeError(f"module 'lookalike' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
