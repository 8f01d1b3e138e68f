"""Encoders and generative models put together: fitting, sampling, completing and saving."""

from lookalike.synthesis.fit import fit_dataset, plan_dataset, settle_method
from lookalike.synthesis.request import Request
from lookalike.synthesis.synthesizer import Synthesizer
from lookalike.synthesis.table_model import TableModel

__all__ = ["Request", "Synthesizer", "TableModel", "fit_dataset", "plan_dataset", "settle_method"]
