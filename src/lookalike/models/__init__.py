"""The methods. Arrays go in and arrays come out; PyTorch is imported only to fit or load one."""

from collections.abc import Mapping

from pydantic import ValidationError

from lookalike.errors import LookalikeError, listing
from lookalike.models.autoregressive import Autoregressive
from lookalike.models.base import Block, Domain, Method, Model, Outcome, Training
from lookalike.models.run import Progress, Run
from lookalike.records import faults

__all__ = [
    "Autoregressive",
    "Block",
    "Domain",
    "Method",
    "Model",
    "Outcome",
    "Progress",
    "Run",
    "Training",
    "method_named",
]

METHODS: dict[str, type[Method]] = {"autoregressive": Autoregressive}


def method_named(name: str, settings: Mapping[str, object] | None = None) -> Method:
    """The method of this name, with some of its settings changed."""
    if name not in METHODS:
        raise LookalikeError(f"There is no method {name!r}. The methods are {listing(METHODS)}.")
    try:
        return METHODS[name].model_validate(settings or {})
    except ValidationError as error:
        valid = listing(field for field in METHODS[name].model_fields if field != "name")
        raise LookalikeError(f"Bad setting. {faults(error)}. {name} takes {valid}.") from error
