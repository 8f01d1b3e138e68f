"""Evaluating a dataset: each table by itself, and each foreign key between them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

import numpy as np

from lookalike.errors import LookalikeError, listing
from lookalike.evaluation.chart_data import ChartData
from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.evaluation.links import link_results
from lookalike.evaluation.results import MetricResult, Score
from lookalike.evaluation.split import Split
from lookalike.evaluation.table import Evaluation, evaluate_table
from lookalike.evaluation.verdicts import PASSING, SEVERITY, Verdict, finding, status_of
from lookalike.io import columns_of
from lookalike.metrics import twins
from lookalike.models import Run
from lookalike.synthesis import Synthesizer
from lookalike.synthesis.synthesizer import real_values_by_table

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
    real, tables = train.real, {}
    learned = [name for name, table in real.tables.items() if table.role == "learned"]
    for name, own in zip(learned, run.shared([1] * len(learned)), strict=False):
        table = real.tables[name]
        has_values = set(table.schema.columns) - set(table.table.layout.keys.primary_key)
        if real.is_alone or (has_values and synthetic.frames[name].height):
            held = holdout.table(name) if holdout and holdout.counted[name].any() else None
            scored = model if scores_model and not real.needs_context else None
            data = EvaluationData(
                train.training_table(name), synthetic.table(name), held, depth, run, scored
            )
            if holdout and holdout.frames[name] is not table.frame:
                _check_holdout(data)
            tables[name] = evaluate_table(data, own.progress)
    if model and scores_model and holdout and real.needs_context:
        tables = _with_likelihoods(tables, model, holdout)
    found = tables[real.only.name] if real.is_alone else _of_set(tables, train, synthetic, holdout)
    if not model:
        return found
    warning = OUTSIDE_GUARANTEE if model.guarantee else ""
    return replace(found, real_values=real_values_by_table(model), warning=warning)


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
    tables: Mapping[str, Evaluation], train: Split, synthetic: Split, holdout: Split | None
) -> Evaluation:
    real = train.real.tables
    keys = (link for table in real.values() for link in table.links)
    links = {str(link): link_results(link, train, synthetic, holdout) for link in keys}
    repeats = [
        f"{name}: {listing(names)} must be unique, and is not."
        for name, table in real.items()
        for names in table.table.layout.keys.distinct
        if columns_of(synthetic.frames[name], names).drop_nulls().is_duplicated().any()
    ]
    kept = [name for name, table in real.items() if table.role != "learned"]
    rows = sum((Counter(found.rows) for found in tables.values()), Counter[str]())
    return Evaluation(
        rows={part: rows[part] for part in ("real", "synthetic", "holdout")},
        verdicts={section: _verdict(section, tables, links, repeats) for section in PASSING},
        results=_worst([*links.values(), *(found.results.values() for found in tables.values())]),
        notes=[f"Public or made up, and so not judged: {listing(kept)}."] * bool(kept),
        chart_data=ChartData([], []),
        real_values={name: found.real_values[name] for name, found in tables.items()},
        tables=tables,
        links=links,
        is_alone=False,
    )


def _worst(groups: Iterable[Iterable[MetricResult]]) -> dict[str, MetricResult]:
    """Keep of each metric the result with the worst status and excess, or else any with a value."""

    def badness(result: MetricResult) -> tuple[int, float, bool]:
        excess = np.nan_to_num(result.score.excess, nan=-np.inf)
        return SEVERITY[status_of(result)], excess, not result.score.reason

    worst: dict[str, MetricResult] = {}
    for result in chain.from_iterable(groups):
        worst[result.name] = max(worst.get(result.name, result), result, key=badness)
    return worst


def _verdict(
    section: str,
    tables: Mapping[str, Evaluation],
    links: Mapping[str, list[MetricResult]],
    repeats: list[str],
) -> Verdict:
    """Take the worst status. Privacy must pass in each table that has values to compare."""
    verdicts = {name: found.verdicts[section] for name, found in tables.items()}
    found = [(own.level, f"{name}: {own.reasons[0]}") for name, own in verdicts.items()]
    if section == "fidelity":
        found += [("fail", text) for text in repeats]
        for link, results in links.items():
            found += [(s, f"{link}: {finding(r)}") for r in results if (s := status_of(r))]
    if faults := [pair for status in ("fail", "warn") for pair in found if pair[0] == status]:
        return Verdict(faults[0][0], [text for _, text in faults])
    compared = [name for name, table in tables.items() if table.chart_data.worst_columns]
    unknown = [name for name in compared if verdicts[name].level == "unknown"]
    reasons = [f"Not judged: {listing(unknown)}. Each table's own report says why."] * bool(unknown)
    if all(status != "pass" for status, _ in found) or (section == "privacy" and unknown):
        return Verdict("unknown", reasons or ["No table has enough to compare."])
    return Verdict("pass", [PASSING[section][1], *reasons])
