"""The base of every object that is checked on the way in and saved as JSON."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Record(BaseModel):
    """An immutable set of named fields that refuses names it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


def faults(error: ValidationError) -> str:
    """Every fault of a failed validation, in one line."""
    described = []
    for fault in error.errors():
        where = ".".join(str(part) for part in fault["loc"])
        what = "unknown name" if fault["type"] == "extra_forbidden" else fault["msg"]
        described.append(f"{where}: {what}" if where else what)
    return "; ".join(described)
