"""The search for rare real values and combinations in the synthetic rows.

The search covers every column that is not public, whatever its kind. Counting inferred people
instead of rows can only make more values rare. Where inference missed that rows belong to one
person, a holdout of other people corrects the counts.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.arrays import Flags, Integers
from lookalike.columns import RealValues
from lookalike.errors import listing
from lookalike.evaluation.data import Depth, EvaluationData, cached
from lookalike.evaluation.results import Measure, Score
from lookalike.metrics.encoding import Frame
from lookalike.metrics.reappearance import Cells, Reappearance, holders_of, reappearance
from lookalike.schema.headers import Header
from lookalike.schema.names import are_common_names
from lookalike.schema.personal import personal_detail
from lookalike.summaries import MIN_PEOPLE
from lookalike.summaries.people import codes_of

# These limits are judgements. Pairs are tried between a few anchor columns and the partner
# columns, both chosen for having the most distinct values.
ANCHORS, PARTNERS = 3, 20
MANY_NAMES = 50  # with this many distinct real names, generated names match some by chance
MIN_LEAKED = 3  # the smallest number of values beyond chance that counts as a leak


@cached
def cells(data: EvaluationData) -> Cells:
    """Return the columns shared by the real and synthetic tables, most distinct values first."""
    real, summaries = data.real.frame, data.real.summaries
    tables = [data.given, *([] if data.held_out is None else [data.held_out])]
    names = [c.name for c in real if c.count() and c.name in data.given]
    names.sort(key=lambda name: -len(summaries[name].values))
    given, *held = (
        Frame([t.get_column(n, default=real[n].clear(t.height)) for n in names]) for t in tables
    )
    return Cells(Frame([real[name] for name in names]), given, next(iter(held), None))


def _private_columns(data: EvaluationData) -> list[str]:
    names = [n for n in cells(data).real.columns if not data.real.schema.column(n).public]
    if not names:
        raise metrics.UndefinedError("The tables share no column that is not public.")
    return names


def _people(data: EvaluationData, names: Sequence[str]) -> list[Integers]:
    return [kind.ids for kind in data.real.people.counted_for(names)]


@cached
def _detail(data: EvaluationData, name: str) -> str | None:
    """Return the type of personal detail in a column, even if the schema calls it a category."""
    column, summary = data.real.schema.column(name), data.real.summaries[name]
    is_text_category = column.kind == "category" and summary.dtype == pl.String
    return personal_detail(Header.of(name), summary) if is_text_category else column.detail


@cached
def _column_reappearance(data: EvaluationData, name: str) -> Reappearance:
    """Count the rare real values of one column that appear in the synthetic table.

    A personal detail counts as one person's value, however many rows share it. A common name
    identifies nobody and is not counted.
    """
    column, detail = cells(data).real[name], _detail(data, name)
    people = _people(data, [name]) + [codes_of(column)] * bool(detail)

    def is_common_name(rows: Integers) -> Flags:
        return np.array(are_common_names(column.gather(rows).to_list()), dtype=bool)

    has_names = detail in ("name", "first_name", "last_name") and column.n_unique() >= MANY_NAMES
    found = reappearance(
        cells(data), [name], people, is_common=is_common_name if has_names else None
    )
    if data.real.schema.column(name).kind in ("number", "time"):
        # A few numbers or times can match by chance in any table, so allow one more match.
        return found._replace(allowed=min(found.allowed + 1, found.rare))
    if detail and 0 < found.found == found.rare < 2 * MIN_LEAKED:
        # If a column has only a few secrets or names and all of them appear, that is not chance.
        return found._replace(allowed=0)
    return found


def _score(found: Reappearance, subject: str) -> Score:
    all_found = 0 < found.found == found.rare and not found.allowed
    excess = max(found.found - found.allowed, MIN_LEAKED * all_found)
    return Score(found.found, found.expected, excess, found.noise, subject=subject)


def _is_leak(found: Reappearance) -> bool:
    score = _score(found, "")
    return score.excess >= max(MIN_LEAKED, 3 * score.noise)


def _rare_values(data: EvaluationData, *, of_details: bool) -> list[Score]:
    """Score the worst column, and name all the columns that leak.

    `of_details` selects identifiers, personal details and free text, or else all other columns.
    """
    is_learned = {n: data.real.schema.column(n).is_learned for n in _private_columns(data)}
    names = [n for n in is_learned if of_details == (not is_learned[n] or bool(_detail(data, n)))]
    if not names:
        kinds = "identifiers, personal details or free text" if of_details else "other columns"
        raise metrics.UndefinedError(f"There are no {kinds} to compare.")
    found = {name: _column_reappearance(data, name) for name in names}
    names.sort(key=lambda name: (not _is_leak(found[name]), -found[name].surplus))
    leaking = [name for name in names[1:] if _is_leak(found[name])]
    subject = repr(names[0]) + f" (also {listing(leaking)})" * bool(leaking)
    return [_score(found[names[0]], subject)]


def _combinations(data: EvaluationData) -> Iterator[tuple[str, ...]]:
    """Yield the sets of columns to search for rare combinations.

    They are pairs and small sets of the columns with the most distinct values, the columns that
    identify a person, and all columns with one left out.
    """
    schema, names = data.real.schema, _private_columns(data)
    learned = [name for name in names if schema.column(name).is_learned]
    anchors = [name for name in names if name not in learned][: 2 * ANCHORS]
    yield from ((a, *pair) for a in anchors for pair in combinations(learned[:ANCHORS], 2))
    if data.held_out is not None:  # only a holdout can tell a learned relation from copying
        anchors += [name for name in learned if not _is_index(data, name)][:ANCHORS]
        yield from (tuple(learned[:count]) for count in (3, 4, 6, 10))
    yield from ((a, b) for a in anchors for b in names[:PARTNERS] if a != b)
    if main := data.real.people.main:
        yield tuple(name for name in names if name in main.key)
    for columns in (names, learned):
        yield from (tuple(n for n in columns if n != left) for left in columns[:PARTNERS])


def _is_index(data: EvaluationData, name: str) -> bool:
    """Return whether a column numbers the rows, as the date of a daily series does."""
    values = data.real.summaries[name].values
    if len(values) < max(0.95 * data.sizes["real"], 3) or values.dtype == pl.String:
        return False
    steps = np.diff(values.to_physical().cast(pl.Float64).to_numpy())
    return bool(np.median(steps) < 3 * steps.min())


def _rare_combinations(data: EvaluationData) -> list[Score]:
    tried = [names for names in dict.fromkeys(_combinations(data)) if len(names) > 1]
    if not tried:
        raise metrics.UndefinedError("This metric needs at least two columns.")
    found = {n: reappearance(cells(data), n, _people(data, n), least=2) for n in tried}
    # Many sets are tested and some stand out by chance, so the ranking penalises noisy counts.
    worst = max(found, key=lambda names: (found[names].surplus - found[names].noise, -len(names)))
    score = _score(found[worst], listing(worst, limit=6))
    return [score._replace(excess=found[worst].surplus - MIN_LEAKED)]


def real_values(data: EvaluationData) -> dict[str, RealValues]:
    """Summarise, for each column, the real values that appear in the synthetic table."""
    listed = {}
    for name in (name for name in data.real.frame.columns if name in cells(data).real):
        real, synthetic, *_ = cells(data).keys([name])
        values = holders_of(real, _people(data, [name]))
        people = values.filter(pl.col("key").is_in(pl.Series(synthetic).implode()))["people"]
        fewest = min(people, default=None)
        what = "common values" if fewest else "no real value"
        if data.real.schema.column(name).public:
            what = "public"
        elif _is_leak(_column_reappearance(data, name)):
            what = "rare values, more than expected by chance"
        elif fewest and fewest < MIN_PEOPLE:
            what = "values, with no more rare values than expected by chance"
        listed[name] = RealValues(what, len(people), fewest)
    return listed


_brief = partial(Measure, "privacy", Depth.BRIEF)
MEASURES = [
    _brief(
        partial(_rare_values, of_details=True),
        "copied_details | Real identifiers, names or texts | worst column; compare with chance",
    ),
    _brief(
        partial(_rare_values, of_details=False),
        "rare_values | Rare real values | worst column; compare with chance",
    ),
    _brief(
        _rare_combinations,
        "rare_combinations | Rare real combinations | worst columns; compare with chance",
    ),
]
