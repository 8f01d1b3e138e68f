"""Run the default method and its peers on a folder of tables, and judge them all alike.

    python benchmarks/peers.py FOLDER OUT [--tool NAME]... [--peer-python PATH]

FOLDER holds CSV files and `targets.json`, which gives the column to predict in each, by the file's
name without its suffix. A tool learns from NAME.csv and is judged by NAME.holdout.csv, or by a
random half if there is none. The metrics are this project's own. The peers need an environment of
their own, with `mostlyai-engine` and `sdv`.

OUT gets each output, the figures, and a plot of detection against time. What is already there is
not run again.
"""

import argparse
import json
import sys
from pathlib import Path

import pandas as pd
import polars as pl
import vl_convert
from speed import in_own_process

from lookalike import io, metrics
from lookalike.data import load_table

TOOLS = {  # as speed.py names them
    "lookalike": ("ours", "autoregressive"),
    "TabularARGN": ("peer", "autoregressive"),
    "CART": ("peer", "cart"),
    "SDV copula": ("peer", "copula"),
    "SDV TVAE": ("peer", "tvae"),
    "SDV CTGAN": ("peer", "ctgan"),
}
GATE = 0.525  # the mean share of rows that may be nearer a training row


def halves(table: Path, out: Path) -> tuple[Path, Path]:
    """The rows to learn from, and those to judge by."""
    if (holdout := table.with_suffix(".holdout.csv")).exists():
        return table, holdout
    rows = pd.read_csv(table, dtype=str, keep_default_na=False).sample(frac=1, random_state=0)
    rows[0::2].to_csv(out / table.name, index=False)
    rows[1::2].to_csv(out / holdout.name, index=False)
    return out / table.name, out / holdout.name


def judged(train: Path, holdout: Path, synthetic: Path, target: str) -> dict[str, float]:
    """Detection, the points of AUC or R² that are lost, and the share nearer a training row."""
    real = load_table(train)
    names = [name for name in real.table.frame.columns if real.schema.column(name).is_learned]
    ours, held, fake = (
        real.read_alike(io.read(path))[names] for path in (train, holdout, synthetic)
    )
    skills = [metrics.train_and_test(table, held, target).headline() for table in (ours, fake)]
    return {
        "detection": metrics.detection_auc(held, fake),
        "utility_loss": 100 * (skills[0] - skills[1]),
        "closer": metrics.holdout_share(ours, fake.head(5_000), held)[0],
    }


def plot(means: pl.DataFrame) -> str:
    """As SVG."""
    points = means.with_columns(
        seconds=pl.col("fit") + pl.col("sample"),
        rows=pl.when(pl.col("closer") > GATE)
        .then(pl.lit("too near the real ones"))
        .otherwise(pl.lit("inside the gate")),
    )
    axes = {
        "x": {
            "field": "seconds",
            "type": "quantitative",
            "scale": {"type": "log"},
            "title": "Seconds to fit and sample",
            "axis": {"grid": False},
        },
        "y": {
            "field": "detection",
            "type": "quantitative",
            "scale": {"domain": [0.5, 1]},
            "title": "Detection AUC (0.5 is best)",
        },
    }
    colour = {"field": "rows", "title": "Its rows are", "scale": {"range": ["#2b6a9e", "#c25a0c"]}}
    layers = [
        {"mark": {"type": "circle", "size": 140, "opacity": 1}, "encoding": {"color": colour}},
        {"mark": {"type": "text", "dy": 16}, "encoding": {"text": {"field": "tool"}}},
    ]
    chart = {"data": {"values": points.to_dicts()}, "encoding": axes, "layer": layers}
    return vl_convert.vegalite_to_svg(chart | {"width": 420, "height": 260})


def main() -> None:
    """Print the means over the tables, of which those of seconds are geometric."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--tool", action="append", choices=TOOLS)
    parser.add_argument("--peer-python", default=sys.executable)
    given, results = parser.parse_args(), []
    given.out.mkdir(exist_ok=True)
    for name, target in json.loads((given.folder / "targets.json").read_text()).items():
        train, holdout = halves(given.folder / f"{name}.csv", given.out)
        for tool in given.tool or TOOLS:
            side, method = TOOLS[tool]
            if not (kept := given.out / f"{name}.{method}.{side}.json").exists():
                python = sys.executable if side == "ours" else given.peer_python
                seconds = in_own_process(python, side, method, train, given.out)
                kept.write_text(
                    json.dumps(seconds | judged(train, holdout, kept.with_suffix(".csv"), target))
                )
            results.append({"table": name, "tool": tool} | json.loads(kept.read_text()))
    figures = pl.DataFrame(results)
    figures.write_csv(given.out / "figures.csv")
    means = figures.group_by("tool", maintain_order=True).agg(
        pl.mean("detection", "utility_loss", "closer"), pl.col("fit", "sample").log().mean().exp()
    )
    (given.out / "detection.svg").write_text(plot(means))
    with pl.Config(tbl_formatting="MARKDOWN", float_precision=3):
        print(means)


if __name__ == "__main__":
    main()
