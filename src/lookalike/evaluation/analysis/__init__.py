"""The user's own regression, fitted to the real rows and to the synthetic rows."""

from lookalike.evaluation.analysis.comparison import Analysis, prepare_analyses
from lookalike.evaluation.analysis.findings import Coefficient, Findings, utility_verdict

__all__ = ["Analysis", "Coefficient", "Findings", "prepare_analyses", "utility_verdict"]
