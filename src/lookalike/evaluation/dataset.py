"""Evaluating a dataset: each table by itself, the joins between them, and whole people."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from lookalike.data import Dataset
from lookalike.errors import LookalikeError, listing
from lookalike.evaluation.across import relations_across
from lookalike.evaluation.chart_data import ChartData
from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.evaluation.histories import descendants, with_histories
from lookalike.evaluation.kept_tables import exposed_details, is_unchanged
from lookalike.evaluation.links import join_results, link_results
from lookalike.evaluation.results import MetricResult, Score
from lookalike.evaluation.split import Split
from lookalike.evaluation.table import Evaluation, evaluate_in_set, evaluate_people, evaluate_table
from lookalike.evaluation.validity import parents_kinds
from lookalike.evaluation.verdicts import (
    PASSING,
    SEVERITY,
    WITHOUT_HOLDOUT,
    Status,
    Verdict,
    finding,
    status_of,
)
from lookalike.io import columns_of
from lookalike.metrics import twins
from lookalike.models import Run
from lookalike.synthesis import Synthesizer
from lookalike.synthesis.synthesizer import real_values_by_table

SHORT_ROWS, MOST_SHORT = 500, 20  # a brief check judges only so many tables of up to so many rows
Fault = tuple[Status | None, str]  # a finding, which counts if its status is one of `FAULTY`
FAULTY: tuple[Status, ...] = ("fail", "warn")
RELATION_WORDS = "rules_broken", "fidelity", "Relation broken, worst", "share of rows"
OUTSIDE_GUARANTEE = (
    "This report compares with the real rows, so it is outside the guarantee of --epsilon. "
    "Do not release it with the synthetic table."
)


def evaluate_dataset(
    train: Split,
    synthetic: Split,
    holdout: Split | None,
    depth: Depth,
    run: Run,
    model: Synthesizer | None = None,
    *,
    scores_model: bool = False,
) -> Evaluation:
    """Compute every metric up to a depth.

    A `model` lists the real values that it stores, and if `scores_model` is itself scored too.
    """
    real, tables, people, can_hold_out = train.real, {}, {}, holdout is not None
    skimmed = _skimmed(real) if depth == Depth.BRIEF else []
    learned = [n for n, own in real.tables.items() if own.role == "learned" and n not in skimmed]
    scored = model if scores_model and not real.needs_context else None
    for name, own in zip(learned, run.shared([1] * len(learned)), strict=False):
        table = real.tables[name]
        has_values = set(table.schema.columns) - set(table.table.layout.keys.primary_key)
        has_history = bool(descendants(real, name))
        if not real.is_alone and not (
            (has_values or has_history) and synthetic.frames[name].height
        ):
            continue
        held = holdout if holdout and holdout.counted[name].any() else None
        data = EvaluationData(
            train.training_table(name),
            synthetic.table(name),
            held.table(name) if held else None,
            depth,
            run,
            scored,
            [part.of_parents(name) for part in (train, synthetic, held) if part and table.links],
            parents_kinds(real, name),
        )
        if holdout and holdout.frames[name] is not table.frame:
            _check_holdout(data)
        if real.is_alone:
            tables[name] = evaluate_table(data, own.progress)
        elif has_values:
            tables[name] = evaluate_in_set(data, own.progress, can_hold_out=can_hold_out)
        if has_history:
            whole = with_histories(data, train, synthetic, held)
            people[name] = evaluate_people(whole, can_hold_out=can_hold_out)
    if model and scores_model and holdout and real.needs_context:
        tables = _with_likelihoods(tables, model, holdout)
    found = (
        tables[real.only.name]
        if real.is_alone
        else _of_set(tables, people, train, synthetic, holdout, skimmed)
    )
    if not model:
        return found
    warning = OUTSIDE_GUARANTEE if model.guarantee else ""
    return replace(found, real_values=real_values_by_table(model), warning=warning)


def _skimmed(real: Dataset) -> list[str]:
    """List the short tables beyond `MOST_SHORT`. People's tables and longer ones are judged."""
    short = [t for t in real.tables.values() if t.role == "learned" and t.rows <= SHORT_ROWS]
    short.sort(key=lambda table: (not table.is_personal, bool(table.root), -table.rows))
    return [table.name for table in short[MOST_SHORT:]]


def _check_holdout(data: EvaluationData) -> None:
    """Refuse a holdout that holds training rows, since a copy would pass beside it."""
    if data.held_out is not None and data.names:
        copied, paired = map(len, twins(data.train, data.holdout))
        by_chance = 2 * paired * data.holdout.height / data.train.height
        if copied > max(data.holdout.height / 4, 5 * by_chance, 5):
            raise LookalikeError(
                f"{copied:,} rows of the holdout are also in the real table. Give as the real "
                "table only the rows that the generator learned from, and as the holdout only "
                "others."
            )


def _with_likelihoods(
    tables: Mapping[str, Evaluation], model: Synthesizer, holdout: Split
) -> dict[str, Evaluation]:
    """Add to each table's results the mean log-likelihood of its holdout, given its context."""
    if holdout.real.is_alone:
        logs = {name: model.log_prob(frame) for name, frame in holdout.frames.items()}
    else:
        logs = model.log_prob(holdout.frames)
    words = "log_likelihood", "model", "Held-out log-likelihood", "nats a row; higher is better"
    means = {name: Score(logs[name].mean() if len(logs[name]) else np.nan) for name in tables}
    return {
        name: replace(found, results=found.results | {words[0]: MetricResult(*words, means[name])})
        for name, found in tables.items()
    }


def _of_set(
    tables: Mapping[str, Evaluation],
    people: Mapping[str, Evaluation],
    train: Split,
    synthetic: Split,
    holdout: Split | None,
    skimmed: Collection[str],
) -> Evaluation:
    real = train.real.tables
    keys = (link for table in real.values() for link in table.links)
    links = {str(link): link_results(link, train, synthetic, holdout) for link in keys}
    joins, relations = join_results(train, synthetic), relations_across(train, synthetic, holdout)
    unlearned = [name for name, table in real.items() if table.role != "learned"]
    kept = [n for n in unlearned if real[n].role == "public" and is_unchanged(n, synthetic)]
    of_keys = [*((link, own) for link, found in links.items() for own in found), *joins.items()]
    of_keys.sort(key=lambda pair: pair[1].name != "key_validity")
    broken = [MetricResult(*RELATION_WORDS, own.score) for own in relations]
    faults: dict[str, list[Fault]] = {
        "fidelity": [
            *((status_of(result), f"{link}: {finding(result)}") for link, result in of_keys),
            *((status_of(result), finding(result)) for result in broken),
            *(("fail", text) for text in _repeats(synthetic)),
        ],
        "utility": [],
        "privacy": [
            ("fail", f"{name}: The real personal details in {listing(names)} are in the output.")
            for name in (*unlearned, *skimmed)
            if (names := exposed_details(name, synthetic))
        ],
    }
    parts = {**tables, **{f"{name} across tables": found for name, found in people.items()}}
    rows = sum((Counter(found.rows) for found in tables.values()), Counter[str]())
    others = [name for name in unlearned if name not in kept]
    groups = {"Kept as they are": kept, "Only searched for real personal details": others}
    skimming = f"Of {len(skimmed)} short tables, only the keys and personal details were checked."
    limits = [f"{skimming} A full report judges them all."] * bool(skimmed)
    verdicts = {section: _verdict(section, parts, faults[section]) for section in PASSING}
    if skimmed:  # what was not tested cannot pass
        unknown = Verdict("unknown", ["The tables that were judged pass."])
        verdicts = {s: unknown if own.level == "pass" else own for s, own in verdicts.items()}
    return Evaluation(
        rows={part: rows[part] for part in ("real", "synthetic", "holdout")},
        verdicts={s: Verdict(own.level, [*own.reasons, *limits]) for s, own in verdicts.items()},
        results=_worst(
            [*links.values(), joins.values(), broken, *(p.results.values() for p in parts.values())]
        ),
        notes=[f"{words}: {listing(names)}." for words, names in groups.items() if names],
        chart_data=ChartData([], []),
        real_values={name: found.real_values[name] for name, found in tables.items()},
        tables=tables,
        links=links,
        joins=joins,
        people=people,
        kept=kept,
        is_alone=False,
        relations=relations,
    )


def _repeats(synthetic: Split) -> list[str]:
    return [
        f"{name}: {listing(names)} must be unique, and is not."
        for name, layout in synthetic.real.layouts.items()
        for names in layout.keys.distinct
        if columns_of(synthetic.frames[name], names).drop_nulls().is_duplicated().any()
    ]


def _worst(groups: Iterable[Iterable[MetricResult]]) -> dict[str, MetricResult]:
    """Keep of each metric the result with the worst status and excess, or else any with a value."""

    def badness(result: MetricResult) -> tuple[int, float, bool]:
        excess = np.nan_to_num(result.score.excess, nan=-np.inf)
        return SEVERITY[status_of(result)], excess, not result.score.reason

    worst: dict[str, MetricResult] = {}
    for result in chain.from_iterable(groups):
        worst[result.name] = max(worst.get(result.name, result), result, key=badness)
    return worst


def _verdict(section: str, parts: Mapping[str, Evaluation], across: list[Fault]) -> Verdict:
    """Take the worst status. Privacy must pass in each part that has values to compare."""
    verdicts = {n: own.verdicts[section] for n, own in parts.items() if section in own.verdicts}
    found = [*across, *((own.level, f"{name}: {own.reasons[0]}") for name, own in verdicts.items())]
    if faults := [(s, text) for s in FAULTY for status, text in found if status == s]:
        return Verdict(faults[0][0], [text for _, text in faults])
    unknown = [name for name, own in verdicts.items() if own.level == "unknown" and own.applies]
    reasons = [f"Not judged: {listing(unknown)}."] * bool(unknown)
    if all(own.level != "pass" for own in verdicts.values()) or (section == "privacy" and unknown):
        why = dict.fromkeys(verdicts[name].reasons[0] for name in unknown)
        return Verdict("unknown", [*reasons, *why] or ["No table has enough to compare."])
    if small := [name for name, own in verdicts.items() if WITHOUT_HOLDOUT in own.reasons]:
        reasons.append(f"Too short for a holdout, so compared within: {listing(small)}.")
    return Verdict("pass", [PASSING[section][1], *reasons])
