"""Drawing rows from a trained network."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.heads import LOGITS
from lookalike.models.autoregressive.laws import LevelLaw, NumberLaw, Singles
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.scale import Drawn, Scale
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.base import Block, Domain
from lookalike.models.devices import matrix_precision
from lookalike.summaries import Integers


@dataclass(frozen=True)
class _Weights:
    """The network as drawing uses it, in one precision."""

    embeddings: Tensor
    layer: Tensor
    biases: Tensor
    mixing: list[Tensor]
    heads: dict[int, Tensor]


class Sampler:
    """A network, and the correction of each column.

    A column without a correction gets one from the first rows that are drawn.
    """

    def __init__(
        self, domain: Domain, network: Network, corrections: dict[int, Correction]
    ) -> None:
        self.domain, self.corrections, self.scales = domain, corrections, dict[int, Scale]()
        self.network, self.order = network.requires_grad_(False), network.structure.order.tolist()
        self.given = len(self.order) - domain.width
        self.heads = {column: network.head_of(column) for column in self.order[self.given :]}
        embeddings, mixing = network.embeddings(), network.mixing()
        self.heard = [np.flatnonzero(pulls) for pulls in network.structure.pulls]
        self.weights = {
            dtype: _Weights(
                embeddings=embeddings.to(dtype),
                layer=network.layers[1].to(dtype),
                biases=network.biases[:, :, 0].to(dtype),
                mixing=[mixing[column, heard].to(dtype) for column, heard in enumerate(self.heard)],
                heads={column: head.weight.to(dtype) for column, head in self.heads.items()},
            )
            for dtype in (torch.float32, matrix_precision(torch.device("cpu")))
        }

    def leave_uncorrected(self) -> None:
        """Give every column the correction that changes nothing."""
        self.corrections |= dict.fromkeys(self.network.head_order, Correction.none())

    def state(self) -> dict[str, np.ndarray]:
        """The weights, the structure and the corrections."""
        parts = {"network": {name: w.numpy() for name, w in self.network.state_dict().items()}}
        parts["structure"] = asdict(self.network.structure)
        parts |= {f"correction.{column}": asdict(c) for column, c in self.corrections.items()}
        return {f"{part}.{name}": array for part in parts for name, array in parts[part].items()}

    @classmethod
    def restore(cls, domain: Domain, state: Mapping[str, np.ndarray], prefix: str) -> Self:
        """The sampler whose state stands under a prefix."""

        def arrays(part: str, record: type) -> list[np.ndarray]:
            return [state[f"{prefix}{part}.{field.name}"] for field in fields(record)]

        structure = Structure(*arrays("structure", Structure))
        axes = [Axis(marginal) for marginal in domain.whole.numbers]
        width = state[f"{prefix}network.layers"].shape[-1]
        network = Network(domain, axes, structure, width, np.random.default_rng(0))
        weights = {name: state[f"{prefix}network.{name}"] for name in network.state_dict()}
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        corrections = {
            c: Correction(*arrays(f"correction.{c}", Correction)) for c in network.head_order
        }
        return cls(domain, network, corrections)

    @torch.inference_mode()
    def sample(self, rows: int, rng: np.random.Generator, context: Block | None = None) -> Block:
        """Draw the columns in their order, in the precision that training had."""
        walk = Walk(self, rows, rng, context, matrix_precision(torch.device("cpu")))
        for _, law in walk:
            walk.put(law.draw(rng))
        numbers, codes = len(self.domain.numbers), len(self.domain.categories)
        return Block(walk.block.numbers[:numbers], walk.block.codes[:codes])


class Walk:
    """Rows whose columns are settled one after another: each law that it yields wants a `put`."""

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
        for column in sampler.order[: sampler.given]:
            self.column, index = column, column - len(self.block.codes)
            if index < 0:
                self.put(Drawn(self.block.codes[column], self.block.codes[column]))
            else:
                placed = self.network.axes[index].place(self.block.numbers[index])
                self.put(Drawn(self.block.numbers[index], placed.inputs, placed.scores))

    def __iter__(self) -> Iterator[tuple[int, LevelLaw | NumberLaw]]:
        """Each column's place in a `Block`, where numbers count first, and its law."""
        sampler, weights, first_number = self.sampler, self.weights, len(self.block.codes)
        for column in sampler.order[sampler.given :]:
            self.column, heard = column, self.inputs[sampler.heard[column]].T.copy()
            if heard.size:
                shares = weights.mixing[column].expand(heard.shape).contiguous()
                context = functional.embedding_bag(
                    torch.from_numpy(heard),
                    weights.embeddings,
                    mode="sum",
                    per_sample_weights=shares,
                )
            else:
                context = weights.layer.new_zeros(len(heard), len(weights.layer))
            hidden = self.network.hidden(context, weights.layer, *weights.biases[:, column])
            outputs = (weights.heads[column] @ hidden.T).float().add_(sampler.heads[column].bias)
            if column < first_number:
                yield len(self.block.numbers) + column, self._level_law(column, outputs.numpy())
            else:
                yield (
                    column - first_number,
                    self._number_law(column, column - first_number, outputs),
                )

    def put(self, drawn: Drawn) -> None:
        """Settle the column whose turn it is."""
        column = self.column
        if (index := column - len(self.block.codes)) < 0:
            self.block.codes[column] = drawn.values
        else:
            self.block.numbers[index], self.scores[index] = drawn.values, drawn.scores
        self.inputs[column] = drawn.inputs + self.network.first_inputs[column]

    def keep(self, rows: Integers) -> None:
        """Go on with these rows alone. One may be kept several times."""
        self.block = self.block[rows]
        self.scores, self.inputs = self.scores.take(rows, axis=1), self.inputs.take(rows, axis=1)

    def _level_law(self, column: int, logits: Singles) -> LevelLaw:
        domain, corrections = self.sampler.domain, self.sampler.corrections
        if domain.echoes:
            echoes, (logits, bonus) = (
                self.block.codes[self.network.first_echo + column],
                np.split(logits, [-1]),
            )
            logits += bonus * (np.arange(len(logits))[:, None] == echoes)
        if column not in corrections:
            shares = np.array(domain.categories[column].shares)
            corrections[column] = Correction.of_category(_weights(logits.copy()), shares)
        return LevelLaw(_weights(logits, corrections[column]))

    def _number_law(self, column: int, index: int, outputs: Tensor) -> NumberLaw:
        sampler, numbers, axis = self.sampler, self.block.numbers, self.network.axes[index]
        slopes, sources = sampler.heads[column].slopes, self.network.sources[index]
        outputs[: len(slopes)].addmm_(slopes, torch.from_numpy(self.scores))
        bumps, parts = len(slopes) + len(sources), outputs.numpy()
        centres, log_precisions, logits = (
            parts[:bumps],
            parts[bumps : 2 * bumps],
            parts[2 * bumps :],
        )
        copied = numbers[sources]
        if len(sources):
            centres[len(slopes) :] += axis.anchors(copied)
        if column not in sampler.corrections:
            found = Correction.of_number(
                axis, _weights(logits.copy()), centres, log_precisions, copied, self.rng
            )
            sampler.corrections[column] = found
        correction = sampler.corrections[column]
        if column not in sampler.scales:
            sampler.scales[column] = Scale.of(axis, correction)
        return NumberLaw(
            _weights(logits, correction),
            centres,
            log_precisions,
            copied,
            sampler.scales[column],
            correction,
        )


def _weights(logits: Singles, correction: Correction | None = None) -> Singles:
    """Their exponentials, in their place."""
    if correction:
        logits += correction.shifts[:, None]
    return np.exp(logits.clip(*LOGITS, out=logits), out=logits)
