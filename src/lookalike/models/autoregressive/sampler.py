"""Drawing rows from a trained network."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookalike.arrays import Integers
from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.design import Design
from lookalike.models.autoregressive.distributions import (
    Categorical,
    Distribution,
    Histogram,
    NumericDistribution,
    Singles,
)
from lookalike.models.autoregressive.heads import LOGITS
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.regression import Regression, Regressions
from lookalike.models.autoregressive.scale import ColumnValues, Scale
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.base import Block, Domain
from lookalike.models.devices import matrix_precision

SAVED_AS = {"attention_prior": "pulls"}  # fields that have another name in model files


@dataclass(frozen=True)
class _Weights:
    """The network's weights in the form that sampling uses, in one precision."""

    embeddings: Tensor
    layer: Tensor
    biases: Tensor
    mixing: list[Tensor]
    heads: dict[int, Tensor]


class Sampler:
    """A network, the regressions that draw some columns in its place, and each one's correction.

    Short tables have regressions (see `linear_path`). A column without a correction
    gets one from the first rows that are drawn.
    """

    def __init__(
        self,
        domain: Domain,
        network: Network,
        corrections: dict[int, Correction],
        regressions: Regressions,
        design: Design | None = None,
    ) -> None:
        self.regressions = regressions
        self.design = (design or Design(domain, network.axes)) if regressions else None
        self.domain, self.corrections, self.scales = domain, corrections, dict[int, Scale]()
        self.network, self.order = network.requires_grad_(False), network.structure.order.tolist()
        self.given = len(self.order) - domain.width
        self.heads = {column: network.head_of(column) for column in self.order[self.given :]}
        embeddings, mixing = network.embeddings(), network.mixing()
        self.attended = [np.flatnonzero(prior) for prior in network.structure.attention_prior]
        self.weights = {
            dtype: _Weights(
                embeddings=embeddings.to(dtype),
                layer=network.layers[1].to(dtype),
                biases=network.biases[:, :, 0].to(dtype),
                mixing=[mixing[c, attended].to(dtype) for c, attended in enumerate(self.attended)],
                heads={column: head.weight.to(dtype) for column, head in self.heads.items()},
            )
            for dtype in (torch.float32, matrix_precision(torch.device("cpu")))
        }

    @classmethod
    def uncorrected(
        cls, domain: Domain, network: Network, regressions: Regressions, design: Design | None
    ) -> Self:
        """Build a sampler that leaves every column as it is drawn."""
        corrections = dict.fromkeys(network.head_order, Correction.none())
        return cls(domain, network, corrections, regressions, design)

    def state(self) -> dict[str, np.ndarray]:
        """The weights, the structure and the corrections."""
        parts = {"network": {name: w.numpy() for name, w in self.network.state_dict().items()}}
        structure = asdict(self.network.structure)
        parts["structure"] = {SAVED_AS.get(name, name): array for name, array in structure.items()}
        parts |= {f"correction.{column}": asdict(c) for column, c in self.corrections.items()}
        parts |= {f"regression.{column}": asdict(r) for column, r in self.regressions.items()}
        return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}

    @classmethod
    def restore(cls, domain: Domain, state: Mapping[str, np.ndarray], prefix: str) -> Self:
        """Rebuild the sampler whose arrays are saved under a prefix."""

        def arrays(part: str, record: type) -> list[np.ndarray]:
            names = (SAVED_AS.get(field.name, field.name) for field in fields(record))
            return [state[f"{prefix}{part}.{name}"] for name in names]

        structure = Structure(*arrays("structure", Structure))
        axes = [Axis(marginal) for marginal in domain.whole.numbers]
        width = state[f"{prefix}network.layers"].shape[-1]
        network = Network(domain, axes, structure, width, np.random.default_rng(0))
        weights = {name: state[f"{prefix}network.{name}"] for name in network.state_dict()}
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        corrections = {
            c: Correction(*arrays(f"correction.{c}", Correction)) for c in network.head_order
        }
        regressions = {
            c: Regression(*arrays(f"regression.{c}", Regression))
            for c in network.head_order
            if f"{prefix}regression.{c}.terms" in state
        }
        return cls(domain, network, corrections, regressions)

    @torch.inference_mode()
    def sample(self, rows: int, rng: np.random.Generator, context: Block | None = None) -> Block:
        """Draw the columns in their order, in the precision that training had."""
        state = SamplingState(self, rows, rng, context, matrix_precision(torch.device("cpu")))
        for _, distribution in state:
            state.put(distribution.draw(rng))
        return state.result


class SamplingState:
    """The state of ancestral sampling for a batch of rows.

    Iterating yields (column, conditional distribution). Call `put` with the column's values before
    advancing. `block` holds the context's columns too, so `keep` resamples them with their rows.
    """

    def __init__(
        self,
        sampler: Sampler,
        rows: int,
        rng: np.random.Generator,
        context: Block | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.sampler, self.network, self.rng = sampler, sampler.network, rng
        self.weights, domain = sampler.weights[dtype], sampler.domain
        codes = np.zeros((len(domain.categories), rows), dtype=np.int64)
        self.block = Block(np.zeros((len(domain.numbers), rows)), codes, context).whole
        self.scores = np.zeros((len(self.block.numbers), rows), dtype=np.float32)
        self.inputs = np.zeros((len(sampler.order), rows), dtype=np.int32)  # rows of the embeddings
        self.features = sampler.design.empty(rows) if sampler.design else np.zeros((0, rows))
        for column in sampler.order[: sampler.given]:
            self.column, index = column, column - len(self.block.codes)
            if index < 0:
                self.put(ColumnValues(self.block.codes[column], self.block.codes[column]))
            else:
                placed = self.network.axes[index].place(self.block.numbers[index])
                self.put(ColumnValues(self.block.numbers[index], placed.inputs, placed.scores))

    @property
    def result(self) -> Block:
        """The rows so far, without the context's columns."""
        domain, block = self.sampler.domain, self.block
        return Block(block.numbers[: len(domain.numbers)], block.codes[: len(domain.categories)])

    def __iter__(self) -> Iterator[tuple[int, Distribution]]:
        """Yield each drawn column's index, as in `Block.column`, and its distribution."""
        sampler, weights, first_number = self.sampler, self.weights, len(self.block.codes)
        for column in sampler.order[sampler.given :]:
            self.column, index = column, column - first_number
            in_block = index if index >= 0 else len(sampler.domain.numbers) + column
            if column in sampler.regressions:
                yield in_block, self._regressed(column, index)
                continue
            attended = self.inputs[sampler.attended[column]].T.copy()
            if attended.size:
                shares = weights.mixing[column].expand(attended.shape).contiguous()
                indices = torch.from_numpy(attended)
                summed = functional.embedding_bag(
                    indices, weights.embeddings, mode="sum", per_sample_weights=shares
                )
            else:
                summed = weights.layer.new_zeros(len(attended), len(weights.layer))
            hidden = self.network.hidden(summed, weights.layer, *weights.biases[:, column])
            outputs = (weights.heads[column] @ hidden.T).float().add_(sampler.heads[column].bias)
            if index < 0:
                yield in_block, self._categorical(column, outputs)
            else:
                yield in_block, self._numeric(column, index, outputs)

    def put(self, drawn: ColumnValues) -> None:
        """Set the values of the current column."""
        column = self.column
        if (index := column - len(self.block.codes)) < 0:
            self.block.codes[column] = drawn.values
        else:
            self.block.numbers[index], self.scores[index] = drawn.values, drawn.scores
        self.inputs[column] = drawn.inputs + self.network.first_inputs[column]
        if self.sampler.design:
            self.sampler.design.put(self.features, column, drawn.values)

    def keep(self, rows: Integers) -> None:
        """Continue with only these rows, which may repeat."""
        self.block = self.block[rows]
        self.scores, self.inputs = self.scores.take(rows, axis=1), self.inputs.take(rows, axis=1)
        self.features = self.features.take(rows, axis=1)

    def _regressed(self, column: int, index: int) -> Categorical | Histogram:
        sampler = self.sampler
        assert sampler.design
        cells = sampler.design.cells[column]
        logits = sampler.regressions[column].logits(cells, self.features)
        if column not in sampler.corrections:
            sampler.corrections[column] = Correction.of_category(
                _weights(logits.copy()), cells.shares
            )
        weights = _weights(logits, sampler.corrections[column])
        if index < 0:
            return Categorical(weights)
        if column not in sampler.scales:
            sampler.scales[column] = Scale.of(self.network.axes[index], Correction.none())
        return Histogram(weights, cells, sampler.scales[column])

    def _categorical(self, column: int, outputs: Tensor) -> Categorical:
        domain, corrections, logits = self.sampler.domain, self.sampler.corrections, outputs.numpy()
        if domain.has_lag_features:
            previous_codes = self.block.codes[self.network.first_lag + column]
            logits, bonus = np.split(logits, [-1])
            logits += bonus * (np.arange(len(logits))[:, None] == previous_codes)
        if column not in corrections:
            shares = np.array(domain.categories[column].shares)
            corrections[column] = Correction.of_category(_weights(logits.copy()), shares)
        return Categorical(_weights(logits, corrections[column]))

    def _numeric(self, column: int, index: int, outputs: Tensor) -> NumericDistribution:
        sampler, numbers, axis = self.sampler, self.block.numbers, self.network.axes[index]
        slopes, sources = sampler.heads[column].slopes, self.network.sources[index]
        outputs[: len(slopes)].addmm_(slopes, torch.from_numpy(self.scores))
        components, parts = len(slopes) + len(sources), outputs.numpy()
        centres, log_precisions, logits = np.split(parts, [components, 2 * components])
        copied = numbers[sources]
        if len(sources):
            centres[len(slopes) :] += axis.anchors(copied)
        if column not in sampler.corrections:
            sampler.corrections[column] = Correction.of_number(
                axis, _weights(logits.copy()), centres, log_precisions, copied, self.rng
            )
        correction = sampler.corrections[column]
        if column not in sampler.scales:
            sampler.scales[column] = Scale.of(axis, correction)
        weights, scale = _weights(logits, correction), sampler.scales[column]
        return NumericDistribution(weights, centres, log_precisions, copied, scale)


def _weights(logits: Singles, correction: Correction | None = None) -> Singles:
    """Correct and exponentiate the logits, in place."""
    if correction:
        logits += correction.shifts[:, None]
    return np.exp(logits.clip(*LOGITS, out=logits), out=logits)
