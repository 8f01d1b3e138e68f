"""The one error that a user's mistake raises."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, SupportsIndex


class LookalikeError(ValueError):
    """A fault in the input or the request. Its message names the cause and the fix."""


class Notice(UserWarning):
    """Something that a user must know of a job that goes on all the same."""


class Decisions(Notice):
    """What a fit took to be people, and which real values can come out of its model."""


@contextmanager
def naming(subject: object | None) -> Iterator[None]:
    """Put the file or column that is being worked on before the message of any error."""
    try:
        yield
    except LookalikeError as error:
        if subject is None:
            raise
        raise LookalikeError(f"{subject}: {error}") from error.__cause__


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(name) for name in names]
    more = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + more


def check_columns(named: Iterable[str], columns: Collection[str], subject: str) -> None:
    """Refuse names that are not among the columns, and suggest the nearest."""
    if unknown := [name for name in dict.fromkeys(named) if name not in columns]:
        close = get_close_matches(str(unknown[0]), list(columns), n=1)
        advice = f"Did you mean {close[0]!r}?" if close else f"It has {listing(columns)}."
        raise LookalikeError(
            f"{subject} {listing(unknown)}, but the table has no such column. {advice}"
        )


def printable(text: str) -> str:
    """Text without line breaks, or control characters that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def as_list(values: Any) -> list[Any]:
    """Return nothing, one text or any collection, such as a NumPy array, as a plain list."""
    if values is None or isinstance(values, str) or not isinstance(values, Iterable):
        return [] if values is None else [values]
    return [value.item() if hasattr(value, "item") else value for value in values]


def whole_number(value: object, what: str, most: int | None = None) -> int:
    """The value as an integer from zero to `most`, or else an error that says what it is for."""
    if not isinstance(value, SupportsIndex) or value.__index__() < 0:
        raise LookalikeError(f"{what} must be a whole number, 0 or more, not {value!r}.")
    if most is not None and value.__index__() > most:
        raise LookalikeError(f"{what} is above the limit of {most:,}. Ask for less.")
    return value.__index__()
