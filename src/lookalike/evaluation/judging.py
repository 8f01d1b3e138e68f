"""Taking every measure of one table."""

from collections.abc import Mapping
from dataclasses import dataclass

from lookalike.columns import RealValues
from lookalike.evaluation import fidelity, leaks, model, privacy, sequences, utility
from lookalike.evaluation.exhibits import Exhibits
from lookalike.evaluation.figures import Figure
from lookalike.evaluation.study import Study
from lookalike.evaluation.verdicts import Verdict, verdicts
from lookalike.models import Progress

OUTSIDE_GUARANTEE = (
    "This report compares with the real rows, so it is outside the guarantee of --epsilon. "
    "Do not release it with the synthetic table."
)
MEASURES = [*fidelity.MEASURES, *utility.MEASURES, *leaks.MEASURES, *privacy.MEASURES]


@dataclass(frozen=True)
class Evaluation:
    """All that a report says. It holds no real row, rare level or lone value."""

    rows: dict[str, int]
    verdicts: dict[str, Verdict]
    figures: dict[str, Figure]
    notes: list[str]
    exhibits: Exhibits
    real_values: Mapping[str, RealValues]  # those that a model stores, or else those that are seen
    warning: str = ""


def judge(study: Study, progress: Progress = lambda _: None) -> Evaluation:
    """Take every measure up to the study's depth."""
    measures = [*MEASURES, *(model.MEASURES if study.model else [])]
    measures += sequences.MEASURES if study.real.schema.is_sequence else []
    measures = [measure for measure in measures if measure.depth <= study.depth]
    figures: dict[str, Figure] = {}
    for index, measure in enumerate(measures):
        figures |= {figure.name: figure for figure in measure.figures(study)}
        progress((index + 1) / len(measures))
    notes = study.notes + fidelity.notes(figures) + utility.notes(study)
    warning = OUTSIDE_GUARANTEE if study.model and study.model.guarantee else ""
    listed = study.model.plan.real_values if study.model else leaks.real_values(study)
    return Evaluation(
        study.sizes, verdicts(study, figures), figures, notes, Exhibits.of(study), listed, warning
    )
