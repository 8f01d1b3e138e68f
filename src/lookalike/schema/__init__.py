"""What columns mean: their kinds, whose rows they are, and the YAML form of both."""

from lookalike.schema.infer import infer, summaries_of
from lookalike.schema.model import Column, Detail, Kind, Schema
from lookalike.schema.yaml_form import (
    SchemaSource,
    load_related,
    load_schema,
    related_to_yaml,
    sources_of,
    template,
    to_yaml,
)

__all__ = [
    "Column",
    "Detail",
    "Kind",
    "Schema",
    "SchemaSource",
    "infer",
    "load_related",
    "load_schema",
    "related_to_yaml",
    "sources_of",
    "summaries_of",
    "template",
    "to_yaml",
]
