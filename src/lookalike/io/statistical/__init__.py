"""The files of SPSS, Stata and SAS, which pyreadstat reads and writes."""

from lookalike.io.statistical.reader import read
from lookalike.io.statistical.writer import write

__all__ = ["read", "write"]
