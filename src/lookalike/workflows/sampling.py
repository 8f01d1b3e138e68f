"""What the command may ask of any model."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from lookalike import io
from lookalike.errors import LookalikeError
from lookalike.io.database import Database
from lookalike.models import Progress
from lookalike.related import RelatedSynthesizer, SequenceSynthesizer
from lookalike.synthesis import Synthesizer
from lookalike.synthesis.conditions import shares_from
from lookalike.workflows.learning import AnyModel


@dataclass(frozen=True)
class Request:
    """How much to draw, and under what conditions."""

    rows: int | None = None
    scale: float | None = None
    seed: int | None = None
    length: int | None = None
    where: list[str] | None = None
    shares: list[str] | None = None
    balance: str | None = None

    def check(self, tables: Collection[str]) -> None:
        """Refuse, before any work, a size that has no meaning for these tables."""
        if self.rows is not None and len(tables) > 1:
            raise LookalikeError("Related tables have no one number of rows. Use --scale, not -n.")
        if self.rows is not None and self.scale is not None:
            raise LookalikeError("Give -n or --scale, not both.")
        if self.scale is not None and not 0 < self.scale < float("inf"):
            raise LookalikeError(f"The scale must be a number above 0, not {self.scale:g}.")

    def size(self, usual: int) -> int:
        """The number of rows, of one table that had so many."""
        return round(usual * (self.scale or 1)) if self.rows is None else self.rows

    def tables(self, model: AnyModel, progress: Progress) -> dict[str, Iterable[io.Table]]:
        """The batches of each table."""
        self.check(model.layouts)
        if isinstance(model, Synthesizer):
            if self.length:
                raise LookalikeError("--length is for a model of sequences.")
            batches = model.tables(
                self.size(model.plan.rows),
                seed=self.seed,
                where=self.where,
                shares=shares_from(self.shares or [], model.plan.kinds),
                balance=self.balance,
                progress=progress,
            )
            return {model.name: batches}
        if self.where or self.shares or self.balance:
            raise LookalikeError("Conditions and shares are for one table whose rows stand alone.")
        return {name: [table] for name, table in self.whole(model, progress).items()}

    def on_cluster(self, model: AnyModel, folder: str, ray: str, progress: Progress) -> int:
        """Write a folder of Parquet files, and give their number of rows."""
        self.check(model.layouts)
        if (
            not isinstance(model, Synthesizer)
            or self.where
            or self.shares
            or self.balance
            or self.length
            or Database.named(folder)
        ):
            raise LookalikeError(
                "--ray draws the rows of one table into a folder, without conditions or sequences."
            )
        model.write_parts(
            folder, rows := self.size(model.plan.rows), seed=self.seed, ray=ray, progress=progress
        )
        return rows

    def whole(
        self, model: SequenceSynthesizer | RelatedSynthesizer, progress: Progress
    ) -> dict[str, io.Table]:
        """Tables that are drawn all at once."""
        usual = model.tables[next(iter(model.layouts))].design.rows
        if isinstance(model, SequenceSynthesizer):
            rows = None if self.rows is None and self.scale is None else self.size(usual)
            return {
                model.name: model.sample_table(
                    rows, seed=self.seed, length=self.length, progress=progress
                )
            }
        scale = self.scale or 1 if self.rows is None else max(self.rows, 1) / max(usual, 1)
        return model.sample_tables(scale, seed=self.seed, length=self.length, progress=progress)
