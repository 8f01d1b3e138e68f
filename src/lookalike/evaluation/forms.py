"""The checks of the columns whose values are not compared: identifiers, details and free text.

They rest on the cells, so that they also catch a column which was wrongly taken for one of those.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from lookalike.errors import listing
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.results import Measure, Score
from lookalike.io.text_format import BLANK_WORDS
from lookalike.metrics import UndefinedError
from lookalike.metrics.effects import clear_effects
from lookalike.metrics.encoding import Frame, subsample
from lookalike.metrics.forms import traits_of
from lookalike.schema.headers import POSTCODES, Header
from lookalike.schema.readings import as_dates, as_numbers
from lookalike.schema.standards import as_codes, standards_of

# These are judgements.
MAX_ROWS = 2_000
MIN_CELLS = 10  # with fewer real values, a column has no form to speak of
MIN_CORRELATION = 0.3
MIN_CORRELATION_OF_WHOLE = 0.5
LEAST_BROKEN, LEAST_ODD, LEAST_LOST = 0.05, 0.25, 0.5  # the excesses at which the metrics warn


@cached
def _cells(data: EvaluationData) -> dict[str, tuple[pl.Series, pl.Series]]:
    """Sample the real and the synthetic cells, as written, of each column that is not compared."""
    real, given = (subsample(table, MAX_ROWS) for table in (data.real.frame, data.given))
    spellings = data.real.table.layout.spellings

    def written(column: pl.Series) -> pl.Series:
        if column.name in spellings and column.dtype == real[column.name].dtype != pl.String:
            column = spellings[column.name].write(column)
        texts = as_codes(column)
        return texts.set(texts.str.contains(BLANK_WORDS).fill_null(False), None)

    names = [c.name for c in real if c.name not in data.names and c.name in given]
    cells = {
        name: (written(real[name]), written(given[name]))
        for name in names
        if all(t[name].dtype == pl.String or t[name].dtype.is_numeric() for t in (real, given))
    }
    return {name: pair for name, pair in cells.items() if pair[0].n_unique() >= MIN_CELLS}


def _gap(real: float, synthetic: float, sizes: Sequence[float], subject: str) -> Score:
    """Score how far a share falls short of the real share, in samples of the given sizes."""
    pooled = np.average([real, synthetic], weights=sizes)
    noise = np.sqrt(pooled * (1 - pooled) * sum(1 / size for size in sizes))
    return Score(synthetic, real, real - synthetic, noise, subject=subject)


def _worst(scores: dict[str, list[Score]], limit: float) -> Score:
    """Take the clearest fault, and name the other columns that have a fault of `limit` or more."""

    def clarity(score: Score) -> tuple[bool, float]:
        return score.excess >= max(3 * score.noise, limit), score.excess

    worst = {name: max(own, key=clarity) for name, own in scores.items() if own}
    if not worst:
        return Score(reason="No identifier, personal detail or free text has a form to compare.")
    first, *others = sorted(worst, key=lambda name: clarity(worst[name]), reverse=True)
    also = listing([name for name in others if clarity(worst[name])[0]])
    named = repr(first) + f" (also {also})" * bool(also)
    return worst[first]._replace(subject=worst[first].subject.replace("{}", named, 1))


def _forms(data: EvaluationData) -> list[Score]:
    """Score the essential traits, and then the traits of style and the share of missing cells."""
    essential: dict[str, list[Score]] = {}
    style: dict[str, list[Score]] = {}
    for name, (real, given) in _cells(data).items():
        essential[name], style[name] = [], []
        rows = [len(cells) / data.design_effect for cells in (real, given)]
        filled = [cells.count() / len(cells) for cells in (real, given)]
        style[name].append(_gap(filled[0], filled[1], rows, "{} are filled"))
        style[name].append(_gap(1 - filled[0], 1 - filled[1], rows, "{} are missing"))
        real, given = real.drop_nulls(), given.drop_nulls()
        is_phone = data.real.schema.column(name).detail == "phone"
        # A value that repeats is one draw, but a tool that repeats one bad value is not excused.
        sizes = [min(len(cells), real.n_unique()) for cells in (real, given)]
        for trait in traits_of(real, is_phone=is_phone) if len(given) else ():
            score = _gap(trait.share(real), trait.share(given), sizes, "{} " + trait.predicate)
            (essential if trait.is_essential else style)[name].append(score)
    return [_worst(essential, LEAST_BROKEN), _worst(style, LEAST_ODD)]


class Measurements(NamedTuple):
    """The values of a column that is made anew, although it mostly holds amounts or dates."""

    real: pl.Series
    synthetic: pl.Series
    is_whole: bool


def _measurements(data: EvaluationData) -> Iterator[Measurements]:
    for name, (real, given) in _cells(data).items():
        for read in (as_dates, as_numbers):
            if 2 * (values := read(real)).count() > real.count():
                is_whole = read is as_numbers and bool((values % 1 == 0).all())
                if not (is_whole and _are_labels(real, values)):
                    yield Measurements(values.alias(name), read(given).alias(name), is_whole)
                break


def _are_labels(texts: pl.Series, numbers: pl.Series) -> bool:
    """Whether whole numbers show that they name things, and measure nothing."""
    header, distinct = Header.of(texts.name), numbers.drop_nulls().unique().to_numpy()
    span = np.ptp(distinct) + 1
    # Among n amounts in a range of r, at least about n² / 2r pairs would be equal.
    is_counter = len(distinct) == numbers.count() and len(distinct) ** 2 > 6 * span
    is_key = header.is_identifier and len(distinct) > span / 2
    lettered = texts.filter(numbers.is_null()).str.contains(r"\p{L}.*\d{3}").sum()
    is_coded = lettered > texts.count() / 20 or texts.str.contains(r"^0\d").any()
    is_checked = bool(standards_of(texts.drop_nulls().unique().sort()))
    return bool(is_counter or is_key or is_coded or is_checked or header.has(POSTCODES))


def _relation_lost(data: EvaluationData) -> list[Score]:
    """Score the share that such a column loses of its strongest association with another."""
    scores: dict[str, list[Score]] = {}
    if found := list(_measurements(data)):
        real, given = (
            Frame([own[at] for own in found] + _learned(data, table))
            for at, table in enumerate((data.real.frame, data.given))
        )
        effects = clear_effects(real, given, design_effect=data.design_effect)
        error = np.sqrt(data.design_effect * (1 / real.height + 1 / given.height))
        is_whole = {own.real.name: own.is_whole for own in found}
        for at in np.argsort(-np.abs(effects.real)):
            pair, size = effects.columns[at], abs(effects.real[at])
            lost = 1 - effects.others[0][at] / effects.real[at]
            for name, other in (pair, pair[::-1]):
                if name in is_whole and size >= _least_correlation(is_whole[name], real[other]):
                    score = Score(lost, 0, lost, error / size, subject=f"{{}} with {other!r}")
                    scores.setdefault(name, [score])
    if not scores:
        raise UndefinedError("No column that is made anew holds amounts with a clear association.")
    return [_worst(scores, LEAST_LOST)]


def _learned(data: EvaluationData, table: Frame) -> list[pl.Series]:
    """The compared columns, in the rows that `_cells` samples."""
    rows = subsample(table, MAX_ROWS)
    return data.narrowed(data.comparable(rows)).get_columns() if data.names else []


def _least_correlation(is_whole: bool, other: pl.Series) -> float:
    """Whole numbers may be codes, which are issued in the order of time or in blocks by group."""
    if not is_whole:
        return MIN_CORRELATION
    return MIN_CORRELATION_OF_WHOLE if other.dtype.is_numeric() else np.inf


MEASURES = [
    Measure(
        "fidelity",
        Depth.BRIEF,
        _forms,
        "valid_cells | Valid made-up cells, worst column | share; best at the reference",
        "usual_cells | Made-up cells in the real style, worst column | as for valid cells",
    ),
    Measure(
        "fidelity",
        Depth.BRIEF,
        _relation_lost,
        "made_up_effect_lost | Association of made-up numbers lost, worst | share of its size",
    ),
]
