"""Matching the features of a new fit to those of an earlier model, whose weights it starts from."""

from collections.abc import Collection, Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookalike.columns import CategoryCodec, Feature
from lookalike.errors import LookalikeError, listing
from lookalike.models import Method, Model, Start
from lookalike.summaries import Shares
from lookalike.synthesis.synthesizer import Synthesizer
from lookalike.synthesis.table_model import TableModels


class _Labelled(NamedTuple):
    """A feature, with a label that is equal in two models only if it means the same in both."""

    label: Hashable
    feature: Feature
    codec: object = None


def check_can_start(earlier: Synthesizer, method: Method, names: Collection[str]) -> None:
    """Refuse to fine-tune another method, or a model of other tables."""
    if not (method.takes_start and earlier.method and earlier.method.takes_start):
        raise LookalikeError("Fitting from a model takes the default method. Leave out --from.")
    if max(len(names), len(earlier.layouts)) > 1 and (odd := sorted({*names} ^ {*earlier.layouts})):
        raise LookalikeError(f"The model is of other tables: only one of them has {listing(odd)}.")


def start_from(earlier: TableModels, tables: TableModels, name: str) -> Start | None:
    """Say which of an earlier model's features and codes are which of a planned table's.

    A table that the earlier model did not learn starts from nothing.
    """
    table = tables[name]
    # The file of a single table, and so its name, may have changed.
    twins = [n for n, own in earlier.items() if own.is_head == table.is_head and own.is_alone]
    old_name = twins[0] if twins and table.is_alone else name
    if not (old := earlier.get(old_name)) or not old.plan or not old.plan.feature_columns:
        return None
    if odd := sorted(set() if table.is_head else table.layout.columns ^ old.layout.columns):
        raise LookalikeError(f"The model is of another table: only one of them has {listing(odd)}.")
    start = _matched(old.model, _own(earlier, old_name), _own(tables, name))
    return replace(
        start, context=_matched(old.model, _context(earlier, old_name), _context(tables, name))
    )


def _matched(model: Model, old: list[_Labelled], new: list[_Labelled]) -> Start:
    old, new = (sorted(own, key=lambda f: isinstance(f.feature, Shares)) for own in (old, new))
    places = {own.label: place for place, own in enumerate(old)}
    columns = {place: places[own.label] for place, own in enumerate(new) if own.label in places}
    codes = {}
    for place, source in columns.items():
        (_, ours, our_codec), (_, theirs, their_codec) = new[place], old[source]
        if isinstance(ours, Shares) and isinstance(theirs, Shares):
            known = np.zeros(0, dtype=np.int64)
            if isinstance(our_codec, CategoryCodec) and isinstance(their_codec, CategoryCodec):
                known = our_codec.codes_in(their_codec)
            # The last codes, which say that a value is missing or absent, match from the end.
            codes[place] = np.r_[
                known, np.arange(len(known) - len(ours.shares), 0) + len(theirs.shares)
            ]
    return Start(model, columns, codes)


def _own(tables: TableModels, name: str) -> list[_Labelled]:
    """Label a table's own features, in the order of its domain."""
    table, encoder, labelled = tables[name], tables[name].encoder, []
    features: list[Feature] = [*encoder.domain.numbers, *encoder.domain.categories]
    derived = [column for column in encoder.kinds if column not in table.dtypes]
    for place, (column, feature) in enumerate(zip(encoder.feature_columns, features, strict=True)):
        codec = encoder.codecs[column]
        rules = (r.text for r in encoder.rules if column in r.writes and column in encoder.replaced)
        part = -1 if isinstance(feature, Shares) else place - encoder.first_part(column)
        # The name of a derived column holds its table's, which may have changed.
        label = (derived.index(column) if column in derived else column, codec.type, part, *rules)
        labelled.append(_Labelled(label, feature, getattr(codec, "weekday", codec)))
    return labelled


def _inherited(tables: TableModels, name: str) -> list[_Labelled]:
    if not (owner := tables[name].owner):
        return []
    theirs = _own(tables, owner.table) + _inherited(tables, owner.table)
    return [theirs[i]._replace(label=("owner", theirs[i].label)) for i in tables[name].inherited]


def _context(tables: TableModels, name: str) -> list[_Labelled]:
    """Label the features of a table's context, in the order of `TableModel.context_features`."""
    table, own = tables[name], _own(tables, name) * tables[name].has_siblings
    numbers = [f for f in own if not isinstance(f.feature, Shares)]
    recalled = [f for f in own if isinstance(f.feature, Shares)] + numbers
    labelled = [f._replace(label=(lag, f.label)) for lag in (1, 2) for f in recalled]
    labelled += [f._replace(label=("mean", f.label)) for f in numbers] + _inherited(tables, name)
    labelled += [_Labelled(i, f) for i, f in enumerate(table.position_features) if f.varies]
    return [
        f._replace(feature=own) for f, own in zip(labelled, table.context_features, strict=True)
    ]
