"""Synthetic tables that behave like a real one and hold nobody's row.

>>> import lookalike as ll
>>> model = ll.fit(ll.example_table(500), seed=0)
>>> model.sample(3, seed=1).shape
(3, 14)
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lookalike.errors import LookalikeError
    from lookalike.example import example_table
    from lookalike.models import Autoregressive
    from lookalike.synthesis import Synthesizer, fit, load

__version__ = "0.1.0"
__all__ = ["Autoregressive", "LookalikeError", "Synthesizer", "example_table", "fit", "load"]

# Each name is imported on first use, so that the command starts at once.
_MODULES = {
    "Autoregressive": "models",
    "LookalikeError": "errors",
    "Synthesizer": "synthesis",
    "example_table": "example",
    "fit": "synthesis",
    "load": "synthesis",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'lookalike' has no attribute {name!r}")
    return getattr(import_module(f"lookalike.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
