"""The user's own analyses, before a fit and after it."""

from collections.abc import Sequence

from lookalike.data import Dataset, PrivateInput
from lookalike.errors import LookalikeError
from lookalike.evaluation import Depth, Split
from lookalike.evaluation.analysis import Analysis, Findings, prepare_analyses
from lookalike.synthesis import Request, Synthesizer


def analyses_for(
    formulas: Sequence[str], real: Dataset | PrivateInput, depth: Depth
) -> list[Analysis]:
    """Fit each formula to the real rows. A private fit allows that only for a full report."""
    if not formulas:
        return []
    if isinstance(real, PrivateInput) and depth == Depth.BRIEF:
        raise LookalikeError(
            "--analysis reads the real rows, so it is outside the guarantee of --epsilon. "
            "Add --report FILE to run it all the same, and do not release that report."
        )
    return prepare_analyses(formulas, real if isinstance(real, Dataset) else real.source.load())


def findings_on(
    analyses: Sequence[Analysis], synthetic: Split, model: Synthesizer, request: Request
) -> list[Findings]:
    """Fit each analysis to the rows that are written, which may be fewer than were drawn."""
    table = list(model.tables.values())[-1]
    frame = list(synthetic.frames.values())[-1]
    if analyses and table.is_alone:
        frame = frame.head(request.size(table.rows))
    return [own.compare(frame) for own in analyses]
