"""Repeat the experiments of the DistVAE, TabDDPM and table-GAN papers.

    python benchmarks/papers.py FOLDER {distvae,vrate,tabddpm,tablegan} [TABLE...] [--seeds N]

FOLDER holds the public tables as NAME.csv.gz. The models are run bare: on all training rows and
their real values, with no rules, no protection and no clipping. Only whole numbers are rounded.
`tabddpm` needs the `catboost` package. Each line of output is a row of a Markdown table.
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from sklearn import ensemble, linear_model
from sklearn.metrics import f1_score, r2_score
from sklearn.multiclass import OneVsRestClassifier

import lookalike as ll
from lookalike import metrics
from lookalike.columns import Draw
from lookalike.data import load_table
from lookalike.encoding import TableEncoder
from lookalike.evaluation.shadow import shadow_attack
from lookalike.models import Block, Method, Model, Run, Training

ADULT_LEVELS = "workclass education marital-status occupation relationship race sex native-country"
# Numbers with the regression target first, categories with the class first, and training rows
DISTVAE = {
    "adult": (
        "age education-num capital-gain capital-loss hours-per-week",
        f"income {ADULT_LEVELS}",
        40_000,
    ),
    "loan": (
        "Age Experience Income CCAvg Mortgage",
        "Personal_Loan Family Securities_Account CD_Account Online CreditCard",
        4_000,
    ),
    "kings": (
        "long price sqft_living sqft_lot sqft_above sqft_basement yr_built yr_renovated lat "
        "sqft_living15 sqft_lot15",
        "condition bedrooms bathrooms floors waterfront view grade",
        20_000,
    ),
    "covertype": (
        "Elevation Aspect Slope Horizontal_Distance_To_Hydrology Vertical_Distance_To_Hydrology "
        "Horizontal_Distance_To_Roadways Hillshade_9am Hillshade_Noon Hillshade_3pm "
        "Horizontal_Distance_To_Fire_Points",
        "Cover_Type",
        13_608,
    ),
}
# The target, and the authors' tuned CatBoost: rate, depth, L2 penalty, temperature and leaf steps
TABDDPM = {
    "adult": ("income", (0.1689, 3, 0.1933, 0.1196, 8)),
    "california": ("median_house_value", (0.0479, 9, 3.524, 0.2506, 5)),
    "abalone": ("rings", (0.0281, 5, 7.780, 0.0267, 9)),
    "insurance": ("charges", (0.0866, 6, 8.929, 0.9637, 4)),
    "diabetes": ("Outcome", (0.0266, 3, 0.8067, 0.6363, 9)),
}


@dataclass(frozen=True)
class Bare:
    """A model of a table's real values."""

    plan: TableEncoder
    model: Model

    @classmethod
    def fit(
        cls, train: pl.DataFrame, method: Method, seed: int, target: str | None = None
    ) -> "Bare":
        """Text columns are the categories."""
        kinds = {c.name: "category" if c.dtype == pl.String else "number" for c in train}
        columns = {name: {"kind": kind, "public": True} for name, kind in kinds.items()}
        plan = TableEncoder.of(
            load_table(train, {"columns": columns, "person": None, "find_rules": False}, target)
        )
        block = plan.encode(train, np.random.default_rng(seed))
        block = replace(
            block,
            numbers=train[plan.feature_columns[: len(block.numbers)]].to_numpy().T.astype(float),
        )
        training = Training([block], len(block), validation=block[:100])
        return cls(plan, method.fit(plan.domain, training, Run.start(seed))[0])

    def sample(self, rows: int, seed: int) -> pl.DataFrame:
        """Rows with their numbers as the model gave them."""
        rng = np.random.default_rng(seed)
        block: Block = self.model.sample(rows, rng)
        frame = self.plan.decode(block, Draw(np.arange(rows), seed, rng))
        raw = zip(self.plan.feature_columns, block.numbers, strict=False)
        return frame.with_columns(
            pl.Series(n, x.round() if frame[n].dtype.is_integer() else x) for n, x in raw
        )


def read(folder: Path, name: str) -> pl.DataFrame:
    """A table, with no spaces in its names."""
    table = pl.read_csv(folder / f"{name}.csv.gz", infer_schema_length=None)
    return table.rename(lambda column: column.replace(" ", "_"))


def distvae_split(
    folder: Path, name: str
) -> tuple[pl.DataFrame, pl.DataFrame, list[str], list[str]]:
    """The complete rows of the paper's columns, shuffled and cut in two."""
    numbers, categories, rows = DISTVAE[name]
    numbers, categories = numbers.split(), categories.split()
    table = read(folder, name).drop_nulls().sample(fraction=1, shuffle=True, seed=0)
    table = table.select(*numbers, pl.col(categories).cast(pl.String))
    return table[:rows], table[rows:], numbers, categories


def distvae(folder: Path, name: str, seed: int) -> Iterator[tuple[str, dict[str, float]]]:
    """The paper's figures, with its quirks: each table is put in its own standard deviations."""
    train, test, numbers, categories = distvae_split(folder, name)
    regressors = [
        linear_model.LinearRegression(),
        ensemble.RandomForestRegressor(random_state=0, n_jobs=-1),
        ensemble.GradientBoostingRegressor(random_state=0),
    ]
    classifiers = [
        OneVsRestClassifier(linear_model.LogisticRegression(fit_intercept=False, max_iter=1_000)),
        ensemble.RandomForestClassifier(random_state=0, n_jobs=-1),
        ensemble.GradientBoostingClassifier(random_state=0),
    ]

    def utility(rows: pl.DataFrame, target: str, learners: list[object], score: str) -> float:
        return np.mean(
            [metrics.train_and_test(rows, test, target, m).scores()[score] for m in learners]
        )

    def standard(rows: pl.DataFrame) -> pl.DataFrame:
        """Categories become codes in the order of their values."""
        order = {n: train[n].unique().sort() for n in categories}
        order = {
            n: s.gather(s.cast(pl.Float64, strict=False).fill_null(0).arg_sort())
            for n, s in order.items()
        }
        codes = [pl.col(n).replace_strict(s, range(len(s))) for n, s in order.items()]
        return rows.select(
            (pl.col(numbers) - pl.col(numbers).mean()) / pl.col(numbers).std(), *codes
        )

    def kolmogorov(a: pl.Series, b: pl.Series) -> float:
        """Only at the real values, which misses the gap just below a point mass."""
        return np.abs(
            np.subtract(*(np.searchsorted(np.sort(x), a, "right") / len(x) for x in (a, b)))
        ).max()

    for beta in (0.5, 1, 5):
        rows = Bare.fit(train, ll.DistVAE(preset="paper", beta=beta), seed).sample(
            train.height, seed
        )
        real, drawn = standard(train), standard(rows)
        figures = {
            "MARE": utility(rows, numbers[0], regressors, "mare"),
            "F1": utility(rows, categories[0], classifiers, "accuracy"),
            "CorrDist": metrics.corr_dist(train, rows),
            "K-S numbers": np.mean([kolmogorov(real[n], drawn[n]) for n in numbers]),
            "K-S categories": np.mean([kolmogorov(real[n], drawn[n]) for n in categories]),
            "1-WD numbers": metrics.wasserstein(real[numbers], drawn[numbers]),
            "1-WD categories": np.mean(
                [metrics.wasserstein(real[[n]], drawn[[n]]) * real[n].std() for n in categories]
            ),
        }
        parts = (t[numbers].sample(fraction=0.15, seed=seed) for t in (real, drawn))
        figures |= dict(
            zip(("DCR R&S", "DCR R", "DCR S"), metrics.dcr_distvae(*parts), strict=True)
        )
        targets = train.sample(fraction=0.01, seed=seed)
        known = [n for n in read(folder, name).columns if n in numbers][:5]
        for k in (1, 10, 100):
            figures[f"AD {k}"] = metrics.attribute_disclosure(targets, rows, k, known).f1
        yield f"beta {beta}", figures


def vrate(folder: Path, name: str, seed: int) -> Iterator[tuple[str, dict[str, float]]]:
    """The gap from each level to the test rows' share under its quantile, for each variant."""
    train, test, numbers, _ = distvae_split(folder, name)
    variants = {
        "convex": {},
        "linear": {"spline": "linear"},
        "rational": {"spline": "rational"},
        "pessimistic": {"spline": "linear", "weighting": "pessimistic"},
    }
    for label, settings in variants.items():
        rows = Bare.fit(train, ll.DistVAE(preset="paper", **settings), seed).sample(100_000, seed)
        levels = (0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9)
        yield label, {str(a): metrics.vrate(test[numbers], rows[numbers], [a]) for a in levels}


def tabddpm(folder: Path, name: str, seed: int) -> Iterator[tuple[str, dict[str, float]]]:
    """Tuned CatBoost's macro F1 or R2, stopped on real validation rows, from 4 times the rows."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    (target, tuned), table = TABDDPM[name], read(folder, name)
    if name == "california":  # as scikit-learn has it
        per_household = pl.col("total_rooms", "total_bedrooms", "population") / pl.col("households")
        table = table.with_columns(per_household).drop("households", "ocean_proximity").drop_nulls()
    classifies = table[target].n_unique() == 2
    table = table.with_columns(
        pl.col(target).cast(pl.String if classifies else table[target].dtype)
    )
    table = table.with_columns(pl.col(pl.String).fill_null("?"))
    rng = np.random.default_rng(seed)
    cut = 32_561 if name == "adult" else int(0.8 * table.height)  # adult has a test file of its own
    table = table[
        np.r_[rng.permutation(cut), cut : table.height]
        if name == "adult"
        else rng.permutation(table.height)
    ]
    train, validation, test = table[: int(0.8 * cut)], table[int(0.8 * cut) : cut], table[cut:]
    names = [
        "learning_rate",
        "depth",
        "l2_leaf_reg",
        "bagging_temperature",
        "leaf_estimation_iterations",
    ]

    def efficacy(rows: pl.DataFrame) -> float:
        (x, y), checked, (x_test, truth) = (
            (t.drop(target).to_pandas(), t[target].to_numpy()) for t in (rows, validation, test)
        )
        learner = (CatBoostClassifier if classifies else CatBoostRegressor)(
            **dict(zip(names, tuned, strict=True)),
            iterations=2_000,
            early_stopping_rounds=50,
            cat_features=[c.name for c in rows.drop(target) if c.dtype == pl.String],
            random_seed=seed,
            allow_writing_files=False,
        )
        guesses = learner.fit(x, y, eval_set=checked, verbose=False).predict(x_test)
        return f1_score(truth, guesses, average="macro") if classifies else r2_score(truth, guesses)

    # The authors tuned the length for each table. Here it is 4,000 passes, or 20,000 small steps.
    steps = min(20_000, 4_000 * max(train.height // 512, 1))
    method = ll.TabDDPM(
        preset="paper", hidden=(256, 256, 256), batch_size=512, steps=steps, learning_rate=1e-3
    )
    figures = {"Real": efficacy(train)}
    for label, chosen in (("TabDDPM", method), ("SMOTE", ll.SMOTE())):
        rows = Bare.fit(train, chosen, seed, target).sample(4 * train.height, seed)
        figures |= {label: efficacy(rows), f"{label} DCR": metrics.dcr_range(train, rows).median}
    yield "", figures


def tablegan(folder: Path, name: str, seed: int) -> Iterator[tuple[str, dict[str, float]]]:
    """Fidelity, model compatibility, DCR and the shadow attack, at each margin."""
    train, test, _, (target, *_) = distvae_split(folder, name)
    train = train[:10_000]
    for delta in (0, 0.1, 0.2, 1_000):
        method = ll.TableGAN(delta_mean=delta, delta_sd=delta, steps=2_000, schedule="linear")
        bare = Bare.fit(train, method, seed, target)
        rows, rng = bare.sample(train.height, seed), np.random.default_rng(seed)
        members, others = (bare.plan.encode(t[: test.height], rng) for t in (train, test))
        attack = shadow_attack(
            method, bare.model, bare.plan.domain, members, others, Run.start(seed)
        )
        distances = metrics.dcr_range(train, rows)
        compatibility = metrics.model_compatibility(train[:4_000], rows[:4_000], test, target)
        yield (
            f"delta {delta}",
            {
                "Column error": np.mean(list(metrics.column_errors(train, rows).values())),
                "CorrDist": metrics.corr_dist(train, rows),
                "F1 gap": compatibility.gap,
                "DCR mean": distances.mean,
                "DCR sd": distances.deviation,
                "Attack AUC": attack.auc,
            },
        )


EXPERIMENTS = {
    "distvae": (distvae, list(DISTVAE)),
    "vrate": (vrate, list(DISTVAE)),
    "tabddpm": (tabddpm, list(TABDDPM)),
    "tablegan": (tablegan, ["adult", "loan"]),
}


def main() -> None:
    """Print the mean over seeds of each figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--seeds", type=int, default=2)
    given = parser.parse_args()
    experiment, tables = EXPERIMENTS[given.experiment]
    for index, name in enumerate(given.tables or tables):
        runs = [dict(experiment(given.folder, name, seed)) for seed in range(given.seeds)]
        if not index:
            print("| Table | |", " | ".join(next(iter(runs[0].values()))), "|")
        for label in runs[0]:
            means = np.mean([list(run[label].values()) for run in runs], axis=0)
            print(f"| {name} | {label} |", " | ".join(f"{x:.3f}" for x in means), "|", flush=True)


if __name__ == "__main__":
    main()
