"""Generators of new values. Each maps row numbers and a seed to text, repeatably."""

from lookalike.columns.makers.free_text import FreeText
from lookalike.columns.makers.persona import Persona
from lookalike.columns.makers.serial import Serial
from lookalike.columns.makers.shape import Shape

__all__ = ["FreeText", "Persona", "Serial", "Shape"]
