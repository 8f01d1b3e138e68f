"""Generators of new values. Each maps row numbers and a seed to text, repeatably."""

from lookalike.columns.makers.free_text import FreeText
from lookalike.columns.makers.network import Network
from lookalike.columns.makers.persona import Persona
from lookalike.columns.makers.serial import Serial
from lookalike.columns.makers.shape import Shape
from lookalike.columns.makers.url import Url
from lookalike.columns.makers.valid_code import ValidCode

__all__ = ["FreeText", "Network", "Persona", "Serial", "Shape", "Url", "ValidCode"]
