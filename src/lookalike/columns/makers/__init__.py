"""Makers of new values. Each turns row numbers and a key into text, the same way every time."""

from lookalike.columns.makers.persona import Persona
from lookalike.columns.makers.serial import Serial
from lookalike.columns.makers.shape import Shape
from lookalike.columns.makers.wording import Wording

__all__ = ["Persona", "Serial", "Shape", "Wording"]
