"""Related tables and sequences: a row is drawn given its parent and the rows before it."""

from lookalike.related.fitting import fit_related, fit_sequences
from lookalike.related.real import RealTables, describe_related
from lookalike.related.synthesizer import RelatedSynthesizer, SequenceSynthesizer, restore

__all__ = [
    "RealTables",
    "RelatedSynthesizer",
    "SequenceSynthesizer",
    "describe_related",
    "fit_related",
    "fit_sequences",
    "restore",
]
