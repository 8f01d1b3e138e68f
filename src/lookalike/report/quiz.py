"""The page on which a person tries to tell real rows from synthetic ones."""

import numpy as np
import polars as pl

from lookalike.evaluation import Study
from lookalike.metrics.encoding import some
from lookalike.report.pages import render
from lookalike.summaries.precision import grid_of


def quiz_page(study: Study, rows: int) -> str:
    """So many rows of each table, shuffled together and written alike (HYPE: Zhou et al. 2019)."""
    rng = study.run.generator("quiz")
    rows = min(rows, study.train.height, study.synthetic.height)
    tables = [some(t, rows, int(rng.integers(2**63))) for t in (study.train, study.synthetic)]
    cells = pl.DataFrame(
        [_text(study, column) for column in pl.concat(tables, how="vertical_relaxed")]
    )
    order = rng.permutation(2 * rows)
    items = {"columns": cells.columns, "rows": cells[order].rows(), "real": (order < rows).tolist()}
    return render("quiz.html", items=items, count=2 * rows)


def _text(study: Study, column: pl.Series) -> pl.Series:
    """A synthetic number is rounded as the real ones are, so that its digits give nothing away."""
    if column.dtype.is_float():
        decimals = grid_of(study.real.numbers(column.name), None).decimals
        rounded = column.round_sig_figs(6) if decimals is None else column.round(decimals)
        texts = [
            None if x is None else np.format_float_positional(x + 0.0, trim="-") for x in rounded
        ]
        return pl.Series(column.name, texts, pl.String)
    return column.dt.to_string("polars") if column.dtype == pl.Duration else column.cast(pl.String)
