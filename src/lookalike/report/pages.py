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
    """A figure to about three digits, or a dash."""
    if math.isnan(value):
        return "-"
    if abs(value) >= 100 or value == round(value):
        return f"{value + 0:,.0f}"
    return f"{value:.3f}" if abs(value) >= 0.001 else f"{value:.1e}"


def render(template: str, **context: Any) -> str:
    """A whole page. Every value is escaped, unless it is a chart."""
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
    """Refuse, before any work, a report that cannot be written there."""
    for name in (path, path.resolve()):  # a link may lead to a table
        if name.suffix.lower() not in suffixes:
            raise LookalikeError(f"{name} has the wrong suffix. Use {' or '.join(suffixes)}.")
    io.check_writable(path, inputs)


def write_text(path: Path, text: str) -> None:
    """Write a file whole or not at all."""
    with io.replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


class Document(ABC):
    """Findings that can be printed, shown in a notebook, and saved as HTML or JSON."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """What the JSON holds."""

    @abstractmethod
    def to_html(self) -> str:
        """One page that needs no other file, no script and no network."""

    @abstractmethod
    def __rich__(self) -> RenderableType: ...

    def to_json(self) -> str:
        """`to_dict` as text."""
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
        """In a frame, so that the page's styles and the notebook's stay apart."""
        style = "width: 100%; height: 75vh; min-height: 600px; border: 0"
        page = html.escape(self.to_html())
        return f'<iframe title="Report" style="{style}" srcdoc="{page}"></iframe>'
