"""The training loop that all neural methods share."""

from lookalike.models.trainer.learner import Batch, Learner
from lookalike.models.trainer.loop import train
from lookalike.models.trainer.schedule import Schedule

__all__ = ["Batch", "Learner", "Schedule", "train"]
