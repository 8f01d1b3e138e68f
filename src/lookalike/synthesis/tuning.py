"""Fitting new rows from the weights of a saved model."""

from collections.abc import Iterator

import numpy as np

from lookalike.columns import CategoryCodec
from lookalike.errors import LookalikeError, listing
from lookalike.models import Start
from lookalike.synthesis.plan import Plan
from lookalike.synthesis.synthesizer import Synthesizer


def start_from(earlier: Synthesizer, plan: Plan) -> Start:
    """Which of the earlier model's columns and levels are which of the new plan's."""
    if odd := sorted(set(plan.kinds) ^ set(earlier.plan.kinds)):
        raise LookalikeError(f"The model is of another table: only one of them has {listing(odd)}.")
    old = {meaning: place for place, meaning in enumerate(_meanings(earlier.plan))}
    columns = {
        place: old[meaning] for place, meaning in enumerate(_meanings(plan)) if meaning in old
    }
    codes = {}
    for place in (place for place in columns if place >= len(plan.domain.numbers)):
        ours, theirs = (own.codecs[plan.owners[place]] for own in (plan, earlier.plan))
        ours, theirs = (getattr(codec, "weekday", codec) for codec in (ours, theirs))
        if isinstance(ours, CategoryCodec) and isinstance(theirs, CategoryCodec):
            codes[place] = ours.codes_in(theirs)
        else:  # whether a value that is made anew is missing
            codes[place] = np.arange(2)
    return Start(earlier.model, columns, codes)


def _meanings(plan: Plan) -> Iterator[tuple[object, ...]]:
    """What must be the same, for a column of one model to be one of another."""
    for place, name in enumerate(plan.owners):
        rules = tuple(
            rule.text for rule in plan.rules if name in rule.writes and name in plan.replaced
        )
        is_number = place < len(plan.domain.numbers)
        yield (
            name,
            plan.codecs[name].type,
            rules,
            is_number,
            is_number and place - plan.first_part(name),
        )
