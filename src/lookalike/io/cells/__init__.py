"""Cells with parts, which are split into columns of their own and put together again."""

from typing import Annotated

from pydantic import Field

from lookalike.io.cells.base import Structure, Survey
from lookalike.io.cells.nested import Nested
from lookalike.io.cells.placeholders import Placeholders
from lookalike.io.cells.syntax import Syntax
from lookalike.io.cells.template import Template

AnyStructure = Annotated[Nested | Template | Placeholders, Field(discriminator="type")]

__all__ = ["AnyStructure", "Nested", "Placeholders", "Structure", "Survey", "Syntax", "Template"]
