"""From effect sizes to verdicts in plain words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from lookalike.errors import listing
from lookalike.evaluation.figures import Figure
from lookalike.evaluation.privacy import closest_columns
from lookalike.evaluation.study import Study

Level = Literal["pass", "warn", "fail", "unknown"]
SIGMAS = 3
FEWEST_ROWS = 30


class Limit(NamedTuple):
    """The excesses over real rows at which a figure warns and fails, and what that means."""

    warn: float
    fail: float
    finding: str


LIMITS = {
    "column_error": Limit(0.03, 0.06, "The columns' distributions are off by {:.0%} on average."),
    "worst_column_error": Limit(0.1, 0.25, "The distribution of {subject} is off by {:.0%}."),
    "pair_error": Limit(0.04, 0.08, "Pairs of columns are off by {:.0%} on average."),
    "worst_association_gap": Limit(0.18, 0.25, "The association of {subject} is off by {:.2f}."),
    "detection_auc": Limit(
        0.15, 0.22, "A classifier tells synthetic rows from real ones, with an AUC of {:.2f}."
    ),
    "sequence_lengths": Limit(0.07, 0.15, "The lengths of the sequences are off by {:.0%}."),
    "lag_correlation": Limit(0.15, 0.3, "The tie of {subject} to the row before is off by {:.2f}."),
    "key_validity": Limit(1, 1, "Only {:.2%} of the keys join."),
    "children_per_parent": Limit(0.07, 0.15, "The numbers of children are off by {:.0%}."),
    "parent_child_trend": Limit(0.15, 0.3, "The association of {subject} is off by {:.2f}."),
    "utility_loss": Limit(0.2, 0.4, "A model that learns from it loses {:.0%} of its skill."),
    "copied_details": Limit(
        3, 3, "{:,.0f} real identifiers, names or texts reappear in {subject}."
    ),
    "rare_values": Limit(3, 3, "{:,.0f} values that under five people have reappear in {subject}."),
    "rare_combinations": Limit(
        3, 3, "{:,.0f} combinations that only one person has reappear in {subject}."
    ),
    "unique_copies": Limit(3, 3, "{:,.0f} rows that only one person has are copied exactly."),
    "isolated_copies": Limit(
        3, 3, "{:,.0f} rows that stand apart from all others are copied exactly."
    ),
    "whole_copies": Limit(3, 3, "{:,.0f} rows are copied together with {subject}."),
    "exact_matches": Limit(0.02, 0.04, "{:.1%} of the rows equal a training row."),
    "near_copies": Limit(0.025, 0.05, "{:.1%} of the rows point at one training row."),
    "altered_copies": Limit(0.005, 0.005, "{:.1%} of the rows are training rows, barely altered."),
    "holdout_share": Limit(
        0.05, 0.08, "{:.0%} of the rows are nearer a training row than an unseen one."
    ),
    "membership_auc": Limit(
        0.05, 0.08, "An attack tells who was in the training table, with an AUC of {:.2f}."
    ),
    "singling_out": Limit(
        0.15, 0.3, "A description singles out a real person, at a risk of {:.2f}."
    ),
    "linkability": Limit(0.1, 0.2, "Parts of a person's row can be linked, at a risk of {:.2f}."),
    "inference": Limit(0.2, 0.4, "A person's {subject} can be inferred, at a risk of {:.2f}."),
    "shadow_auc": Limit(
        0.05, 0.08, "The model gives away who it was trained on, with an AUC of {:.2f}."
    ),
}
# The figure without which a section cannot pass, and what passing means
PASSING = {
    "fidelity": (
        "column_error",
        "Columns, pairs and whole rows are about as close to the real ones as other real rows are.",
    ),
    "utility": (
        "utility_loss",
        "A model that learns from it predicts real rows nearly as well as one that learns from "
        "real rows.",
    ),
    "privacy": (
        "membership_auc",
        "These attacks found nothing beyond what unseen real rows give. That is evidence, not a "
        "guarantee.",
    ),
}


@dataclass(frozen=True)
class Verdict:
    """A word, and the sentences behind it, the gravest first."""

    level: Level
    reasons: list[str]


def level_of(figure: Figure) -> Level | None:
    """What one figure says. An excess counts if it is large, and also too large to be chance."""
    limit, score = LIMITS.get(figure.name), figure.score
    if limit is None or math.isnan(score.excess):
        return None
    if score.excess < max(limit.warn, SIGMAS * score.noise):
        return "pass"
    return "fail" if score.excess >= limit.fail else "warn"


def verdicts(study: Study, figures: Mapping[str, Figure]) -> dict[str, Verdict]:
    """Each section takes the worst of its figures."""
    return {section: _verdict(section, study, figures) for section in PASSING}


def _verdict(section: str, study: Study, figures: Mapping[str, Figure]) -> Verdict:
    own = [figure for figure in figures.values() if figure.section == section]
    failed, warned = ([f for f in own if level_of(f) == level] for level in ("fail", "warn"))
    if failed or warned:
        return Verdict(
            "fail" if failed else "warn", [_reason(study, f) for f in (*failed, *warned)]
        )
    needed, meaning = PASSING[section]
    if reason := figures[needed].score.reason:
        return Verdict("unknown", [reason])
    tables = ("real", "synthetic") if section == "fidelity" else study.sizes
    if min(study.sizes[table] for table in tables) < FEWEST_ROWS:
        return Verdict("unknown", [f"It takes {FEWEST_ROWS} rows in each table to find a fault."])
    return Verdict("pass", [meaning])


def _reason(study: Study, figure: Figure) -> str:
    """A finding on privacy always names columns, even if it is about whole rows."""
    if figure.section != "privacy" or figure.score.subject:
        return finding(figure)
    return f"{finding(figure)} The rows agree most in {listing(closest_columns(study))}."


def finding(figure: Figure) -> str:
    """What a figure that warns or fails has found."""
    return LIMITS[figure.name].finding.format(figure.score.value, subject=figure.score.subject)
