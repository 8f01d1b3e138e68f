"""Filling in the HTML templates, and writing a page or JSON to a file."""

import html
import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType

from lookalike import io
from lookalike.errors import LookalikeError, printable


def number_text(value: float) -> str:
    """Format a number with about three digits, or NaN as a dash."""
    if math.isnan(value):
        return "-"
    if abs(value) >= 100 or value == round(value):
        return f"{value + 0:,.0f}"
    return f"{value:.3f}" if abs(value) >= 0.001 else f"{value:.1e}"


def render(template: str, **context: Any) -> str:
    """Render an HTML template. Every value except a chart is escaped."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lookalike.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number_text, "printable": printable}
    return environment.get_template(template).render(context)


def check_destination(
    path: Path, inputs: Iterable[io.Input], suffixes: tuple[str, ...] = (".html", ".json")
) -> None:
    """Raise an error if a report cannot be written to `path`. Call this before any slow work."""
    for name in (path, path.resolve()):  # a symbolic link could point to a data file
        if name.suffix.lower() not in suffixes:
            raise LookalikeError(f"{name} has the wrong suffix. Use {' or '.join(suffixes)}.")
    io.check_writable(path, inputs)


def write_text(path: Path, text: str) -> None:
    """Write a text file atomically."""
    with io.replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


class Document(ABC):
    """Findings that can be printed, shown in a notebook, and saved as HTML or JSON."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the content of the JSON report."""

    @abstractmethod
    def to_html(self) -> str:
        """Return one HTML page that needs no other file, no script and no network."""

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    def to_json(self) -> str:
        """Return the result of `to_dict` as JSON text."""
        return json.dumps(self.to_dict(), indent=2, ensure_ascii=False, allow_nan=False) + "\n"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an .html or a .json file."""
        path = Path(path)
        check_destination(path, [])
        write_text(path, self.to_json() if path.suffix.lower() == ".json" else self.to_html())

    def __repr__(self) -> str:
        console = Console(
            width=100, color_system=None, markup=False, emoji=False, force_jupyter=False
        )
        with console.capture() as captured:
            console.print(self)
        return captured.get().rstrip()

    def _repr_html_(self) -> str:
        """Wrap the page in an iframe, so that its styles do not affect the notebook."""
        style = "width: 100%; height: 75vh; min-height: 600px; border: 0"
        page = html.escape(self.to_html())
        return f'<iframe title="Report" style="{style}" srcdoc="{page}"></iframe>'
