"""The check that the clear associations of the real table keep their size and their sign."""

import numpy as np
from scipy.special import ndtri

from lookalike.evaluation.data import Depth, EvaluationData
from lookalike.evaluation.results import Measure, Score
from lookalike.metrics import UndefinedError
from lookalike.metrics.effects import clear_effects
from lookalike.metrics.encoding import Frame, subsample

# These are judgements.
MAX_ROWS = 5_000  # at which a correlation's standard error is far below the least loss
FALSE_ALARMS = 0.01  # the chance that fresh rows seem to weaken any of the associations
ROWS_PER_DRAW = 20  # of one long series, which count as one independent row
# The least loss of correlation that counts rises with the real rows, since a long table has very
# many clear associations. It ends at the limit of `worst_association_gap`.
LEAST_LOSS = {2_000: 0.1, 10_000: 0.18}
MIN_SHARE_LOST = 0.5
# The standard errors by which a reversed association must move. It was tuned on twelve studies of
# 189 to 753 rows, so that resampled rows pass and a reversed trial with z = 2.8 does not.
REVERSAL_ERRORS = 3.25


def _effect_lost(data: EvaluationData) -> list[Score]:
    """Score the share of its size that a clear association loses. Above 1, it is reversed.

    A weaker association counts if fresh real rows would rarely lose as much, in any of the pairs.
    A short table has little power to show that, and a reversal misleads most. So there a reversed
    association is held to the noise of the synthetic rows alone.
    """

    def part(table: Frame) -> Frame:
        return data.narrowed(subsample(table, MAX_ROWS))

    is_series = data.real.schema.is_sequence and not data.real.people.main
    design_effect = ROWS_PER_DRAW if is_series else data.design_effect
    tables = [data.train, data.synthetic, *([] if data.held_out is None else [data.holdout])]
    real, *others = map(part, tables)
    found = clear_effects(real, *others, design_effect=design_effect)
    if not found.columns:
        raise UndefinedError("No association in the real table is clear enough to check.")

    size = np.abs(found.real)
    lost, *held_lost = (1 - other / found.real for other in found.others)
    real_error, error, *held_error = (
        found.spread * np.sqrt(design_effect / table.height) / size for table in (real, *others)
    )
    errors_needed = max(-ndtri(FALSE_ALARMS / len(size)), 3)
    is_strict = (lost > 1) & (data.train.height < min(LEAST_LOSS))
    needed = np.where(
        is_strict, REVERSAL_ERRORS * error, errors_needed * np.hypot(error, real_error)
    )
    least = np.interp(data.train.height, list(LEAST_LOSS), list(LEAST_LOSS.values()))
    needed = np.maximum(needed, least / size)
    if held_lost:
        # An association that the holdout lacks too may be the luck of the training rows.
        is_luck = held_lost[0] > np.maximum(MIN_SHARE_LOST, held_error[0])
        needed = np.where(is_luck, np.maximum(needed, held_lost[0] + 3 * error), needed)
    margins = lost / np.maximum(needed, MIN_SHARE_LOST)
    # If no loss counts, the one that comes nearest is shown, of an association that is not tiny.
    worst = int(np.where(margins >= 1, 2 + lost, margins - (size < least)).argmax())
    reference = held_lost[0][worst] if held_lost else 0
    subject = " and ".join(map(repr, found.columns[worst]))
    # A verdict asks for three times the noise.
    return [Score(lost[worst], reference, lost[worst], needed[worst] / 3, subject=subject)]


MEASURES = [
    Measure(
        "fidelity",
        Depth.BRIEF,
        _effect_lost,
        "effect_lost | Clear association lost, worst | share of its size; above 1 is reversed",
    )
]
