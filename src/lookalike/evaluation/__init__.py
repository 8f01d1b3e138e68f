"""Which metrics are run on which rows, and what verdicts follow from them."""

from lookalike.evaluation.exhibits import Exhibits
from lookalike.evaluation.figures import Figure
from lookalike.evaluation.judging import OUTSIDE_GUARANTEE, Evaluation, judge
from lookalike.evaluation.related import RelatedEvaluation, Rows, judge_related
from lookalike.evaluation.study import Depth, Study
from lookalike.evaluation.verdicts import Verdict

__all__ = [
    "OUTSIDE_GUARANTEE",
    "Depth",
    "Evaluation",
    "Exhibits",
    "Figure",
    "RelatedEvaluation",
    "Rows",
    "Study",
    "Verdict",
    "judge",
    "judge_related",
]
