"""The base of every object that is checked on the way in and saved as JSON."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from lookalike.errors import LookalikeError, listing


class Record(BaseModel):
    """An immutable set of named fields that refuses names it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Settings(Record):
    """The settings of a named method. `preset=NAME` starts from one of its `presets`."""

    model_config = ConfigDict(allow_inf_nan=False)
    presets: ClassVar[dict[str, dict[str, Any]]] = {}
    dial: ClassVar[list[dict[str, Any]]] = []  # settings from the most faithful to the most private

    name: str

    def __init__(self, /, **settings: Any) -> None:
        fields, preset = type(self).model_fields, settings.pop("preset", None)
        name = fields["name"].default
        if preset is not None and preset not in self.presets:
            raise LookalikeError(
                f"{name} has no preset {preset!r}. It has {listing(self.presets) or 'none'}."
            )
        try:
            super().__init__(**self.presets.get(preset, {}) | settings)
        except ValidationError as error:
            valid = [field for field in fields if field != "name"] + ["preset"] * bool(self.presets)
            takes = listing(valid, limit=len(valid)) or "no settings"
            raise LookalikeError(f"Bad setting. {faults(error)}. {name} takes {takes}.") from error


Chosen = TypeVar("Chosen", bound=Settings)


def named(kinds: Iterable[type[Chosen]], name: str, settings: Mapping[str, Any] | None) -> Chosen:
    """The method of this name, with some of its settings changed."""
    by_name = {kind.model_fields["name"].default: kind for kind in kinds}
    if name not in by_name:
        names = listing(by_name, limit=len(by_name))
        raise LookalikeError(f"There is no method {name!r}. The methods are {names}.")
    return by_name[name](**settings or {})


def faults(error: ValidationError) -> str:
    """Every fault of a failed validation, in one line."""
    described = []
    for fault in error.errors():
        where = ".".join(str(part) for part in fault["loc"])
        what = "unknown name" if fault["type"] == "extra_forbidden" else fault["msg"]
        described.append(f"{where}: {what}" if where else what)
    return "; ".join(described)
