"""Which metrics are run on which rows, and what verdicts follow from them."""

from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.evaluation.dataset import evaluate_dataset
from lookalike.evaluation.split import Split
from lookalike.evaluation.table import Evaluation, evaluate_table

__all__ = ["Depth", "Evaluation", "EvaluationData", "Split", "evaluate_dataset", "evaluate_table"]
