"""The search for rare real values and combinations in the synthetic rows.

It looks at every column that is not public, whatever its kind. The inferred people can only make
more values rare, and a holdout of other people corrects them where they were missed.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from lookalike import metrics
from lookalike.columns import RealValues
from lookalike.errors import listing
from lookalike.evaluation.figures import Measure, Score
from lookalike.evaluation.study import Depth, Study, shared
from lookalike.metrics.encoding import Frame
from lookalike.metrics.reappearance import Cells, Flags, Reappearance, holders_of, reappearance
from lookalike.schema.headers import Header
from lookalike.schema.names import are_common_names
from lookalike.schema.personal import personal_detail
from lookalike.summaries import MIN_PEOPLE, Integers
from lookalike.summaries.people import codes_of

ANCHORS, PARTNERS = 3, 20  # the finest columns, of which pairs are tried
MANY_NAMES = 50  # from which made-up first names or surnames meet real ones by chance
FEWEST_FOUND = 3


@shared
def cells(study: Study) -> Cells:
    """The columns that all the tables have, with the finest first."""
    real, summaries = study.real.table.frame, study.real.summaries
    tables = [study.given, *([] if study.held_out is None else [study.held_out])]
    names = [c.name for c in real if c.count() and c.name in study.given]
    names.sort(key=lambda name: -len(summaries[name].values))
    given, *held = (
        Frame([t.get_column(n, default=real[n].clear(t.height)) for n in names]) for t in tables
    )
    return Cells(Frame([real[name] for name in names]), given, next(iter(held), None))


def _private(study: Study) -> list[str]:
    names = [n for n in cells(study).real.columns if not study.real.schema.column(n).public]
    if not names:
        raise metrics.UndefinedError("The tables share no column that is not public.")
    return names


def _people(study: Study, names: Sequence[str]) -> list[Integers]:
    return [own.ids for own in study.real.people.counted_for(names)]


@shared
def _detail(study: Study, name: str) -> str | None:
    """The personal detail that a column holds, even if the schema calls it a category."""
    column, summary = study.real.schema.column(name), study.real.summaries[name]
    is_open = column.kind == "category" and summary.dtype == pl.String
    return personal_detail(Header.of(name), summary) if is_open else column.detail


@shared
def _of_column(study: Study, name: str) -> Reappearance:
    """A personal detail is one person's, however many share it. A usual first name is nobody's."""
    column, detail = cells(study).real[name], _detail(study, name)
    people = _people(study, [name]) + [codes_of(column)] * bool(detail)

    def is_usual(rows: Integers) -> Flags:
        return np.array(are_common_names(column.gather(rows).to_list()), dtype=bool)

    has_names = detail in ("name", "first_name", "last_name") and column.n_unique() >= MANY_NAMES
    found = reappearance(cells(study), [name], people, is_common=is_usual if has_names else None)
    if study.real.schema.column(name).kind in ("number", "time"):  # a few meet by chance anywhere
        return found._replace(allowed=min(found.allowed + 1, found.rare))
    if detail and 0 < found.found == found.rare < 2 * FEWEST_FOUND:  # all of a few secrets or names
        return found._replace(allowed=0)
    return found


def _score(found: Reappearance, subject: str) -> Score:
    is_whole = 0 < found.found == found.rare and not found.allowed
    excess = max(found.found - found.allowed, FEWEST_FOUND * is_whole)
    return Score(found.found, found.expected, excess, found.noise, subject=subject)


def _is_leak(found: Reappearance) -> bool:
    score = _score(found, "")
    return score.excess >= max(FEWEST_FOUND, 3 * score.noise)


def _rare_values(study: Study, *, of_details: bool) -> list[Score]:
    """The worst column's figure, with the names of all the columns that leak."""
    is_learned = {n: study.real.schema.column(n).is_learned for n in _private(study)}
    names = [n for n in is_learned if of_details == (not is_learned[n] or bool(_detail(study, n)))]
    if not names:
        kinds = "identifiers, personal details or free text" if of_details else "other columns"
        raise metrics.UndefinedError(f"There are no {kinds} to compare.")
    found = {name: _of_column(study, name) for name in names}
    names.sort(key=lambda name: (not _is_leak(found[name]), -found[name].surplus))
    leaking = [name for name in names[1:] if _is_leak(found[name])]
    subject = repr(names[0]) + f" (also {listing(leaking)})" * bool(leaking)
    return [_score(found[names[0]], subject)]


def _combinations(study: Study) -> Iterator[tuple[str, ...]]:
    """Pairs, the few finest columns, and each person's details. Then all columns but any one."""
    schema, names = study.real.schema, _private(study)
    learned = [name for name in names if schema.column(name).is_learned]
    anchors = [name for name in names if name not in learned][: 2 * ANCHORS]
    yield from ((a, *pair) for a in anchors for pair in combinations(learned[:ANCHORS], 2))
    if study.held_out is not None:  # only a holdout tells a learned relation from a copied one
        anchors += [name for name in learned if not _is_index(study, name)][:ANCHORS]
        yield from (tuple(learned[:count]) for count in (3, 4, 6, 10))
    yield from ((a, b) for a in anchors for b in names[:PARTNERS] if a != b)
    if main := study.real.people.main:
        yield tuple(name for name in names if name in main.key)
    for columns in (names, learned):
        yield from (tuple(n for n in columns if n != left) for left in columns[:PARTNERS])


def _is_index(study: Study, name: str) -> bool:
    """Whether a column counts the rows, as the day of a daily series does."""
    values = study.real.summaries[name].values
    if len(values) < max(0.95 * study.sizes["real"], 3) or values.dtype == pl.String:
        return False
    gaps = np.diff(values.to_physical().cast(pl.Float64).to_numpy())
    return bool(np.median(gaps) < 3 * gaps.min())


def _rare_combinations(study: Study) -> list[Score]:
    tried = [names for names in dict.fromkeys(_combinations(study)) if len(names) > 1]
    if not tried:
        raise metrics.UndefinedError("It takes two columns.")
    found = {n: reappearance(cells(study), n, _people(study, n), least=2) for n in tried}
    # Of so many tries, some stand out a little by chance.
    worst = max(found, key=lambda names: (found[names].surplus - found[names].noise, -len(names)))
    score = _score(found[worst], listing(worst, limit=6))
    return [score._replace(excess=found[worst].surplus - FEWEST_FOUND)]


def real_values(study: Study) -> dict[str, RealValues]:
    """For each column, the real values that the synthetic table is seen to hold."""
    listed = {}
    for name in (name for name in study.real.table.frame.columns if name in cells(study).real):
        real, synthetic, *_ = cells(study).keys([name])
        values = holders_of(real, _people(study, [name]))
        people = values.filter(pl.col("key").is_in(pl.Series(synthetic).implode()))["people"]
        fewest = min(people, default=None)
        what = "common values" if fewest else "no real value"
        if study.real.schema.column(name).public:
            what = "public"
        elif _is_leak(_of_column(study, name)):
            what = "rare values, more than chance gives"
        elif fewest and fewest < MIN_PEOPLE:
            what = "values, with no more rare ones than chance gives"
        listed[name] = RealValues(what, len(people), fewest)
    return listed


_measure = partial(Measure.of, "privacy", Depth.BRIEF)
MEASURES = [
    _measure(
        partial(_rare_values, of_details=True),
        "copied_details | Real identifiers, names or texts | in the worst column; beside chance",
    ),
    _measure(
        partial(_rare_values, of_details=False),
        "rare_values | Rare real values | in the worst column; beside chance",
    ),
    _measure(
        _rare_combinations,
        "rare_combinations | Rare real combinations | in the worst columns; beside chance",
    ),
]
