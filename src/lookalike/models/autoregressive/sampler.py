"""Drawing rows from a trained network."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lookalike.models.autoregressive.axis import Axis
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.laws import LevelLaw, NumberLaw, corrected
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.base import Block, Domain
from lookalike.summaries import Integers

PANEL = 16  # columns


class Sampler:
    """A network, and the correction of each column.

    A column without a correction gets one from the first rows that are drawn.
    """

    def __init__(
        self, domain: Domain, network: Network, corrections: dict[int, Correction]
    ) -> None:
        self.domain, self.corrections = domain, corrections
        self.network = network.requires_grad_(False)
        self.embeddings, self.mixing = network.embeddings(), network.mixing()
        self.category_heads = {
            column: (head, slice(place, place + 1))
            for head, group in zip(network.heads, network.groups, strict=True)
            for place, column in enumerate(group)
        }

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
            column: Correction(*arrays(f"correction.{column}", Correction))
            for column in network.head_order
        }
        return cls(domain, network, corrections)

    @torch.inference_mode()
    def sample(self, rows: int, rng: np.random.Generator, context: Block | None = None) -> Block:
        """Draw the columns in their order."""
        walk = Walk(self, rows, rng, context)
        for _, law in walk:
            walk.put(law.draw(rng))
        numbers, codes = len(self.domain.numbers), len(self.domain.categories)
        return Block(walk.block.numbers[:numbers], walk.block.codes[:codes])


class Walk:
    """Rows whose columns are settled one after another: each law that it yields wants a `put`."""

    def __init__(
        self, sampler: Sampler, rows: int, rng: np.random.Generator, context: Block | None = None
    ) -> None:
        self.sampler, self.network, self.rng = sampler, sampler.network, rng
        self.order, domain = self.network.structure.order, sampler.domain
        codes = np.zeros((len(domain.categories), rows), dtype=np.int64)
        self.block = Block(np.zeros((len(domain.numbers), rows)), codes, context).whole
        self.scores = torch.zeros(len(self.block.numbers), rows)
        self.embedded = torch.empty(len(self.order), rows, sampler.embeddings.shape[1])
        self.from_far, self.given = self.embedded[:0], len(self.order) - domain.width
        columns = [*self.block.codes, *self.block.numbers]
        for turn, column in enumerate(self.order[: self.given]):
            self.turn = turn
            self.put(columns[column])

    def __iter__(self) -> Iterator[tuple[int, LevelLaw | NumberLaw]]:
        """Each column's place in a `Block`, where numbers count first, and its law."""
        mixing, first_number = self.sampler.mixing[self.order][:, self.order], len(self.block.codes)
        for turn, column in enumerate(self.order[self.given :].tolist(), self.given):
            self.turn, first = turn, turn - (turn - self.given) % PANEL
            if turn == first:  # one pass over the far columns serves a whole panel
                far = mixing[first : first + PANEL, :first] @ self.embedded[:first].flatten(1)
                self.from_far = far.view(len(far), *self.embedded.shape[1:])
            near = mixing[turn, first:turn] @ self.embedded[first:turn].flatten(1)
            context = self.from_far[turn - first] + near.view(self.embedded.shape[1:])
            hidden = self.network.hidden(context[None], [column])
            if column < first_number:
                yield len(self.block.numbers) + column, self._level_law(column, hidden)
            else:
                yield column - first_number, self._number_law(column, column - first_number, hidden)

    def put(self, values: np.ndarray) -> None:
        """Settle the column whose turn it is."""
        column = self.order[self.turn]
        if (index := column - len(self.block.codes)) < 0:
            inputs = self.block.codes[column] = values
        else:
            self.block.numbers[index], placed = values, self.network.axes[index].place(values)
            inputs, self.scores[index] = placed.inputs, torch.from_numpy(placed.scores)
        found = torch.from_numpy(inputs + self.network.first_inputs[column])
        torch.index_select(self.sampler.embeddings, 0, found, out=self.embedded[self.turn])

    def keep(self, rows: Integers) -> None:
        """Go on with these rows alone. One may be kept several times."""
        index, settled = torch.from_numpy(rows), self.turn + 1
        self.block, self.scores = self.block[rows], self.scores.index_select(1, index)
        embedded = torch.empty(len(self.order), len(rows), self.embedded.shape[2])
        torch.index_select(self.embedded[:settled], 1, index, out=embedded[:settled])
        self.embedded, self.from_far = embedded, self.from_far.index_select(1, index)

    def _level_law(self, column: int, hidden: Tensor) -> LevelLaw:
        shares, corrections = (
            self.sampler.domain.categories[column].shares,
            self.sampler.corrections,
        )
        head, at = self.sampler.category_heads[column]
        echoes = torch.from_numpy(self.block.codes[self.network.first_echo + column])[None]
        logits = head.logits(hidden, echoes, at, len(shares))[0]
        if column not in corrections:
            corrections[column] = Correction.of_category(logits, np.array(shares))
        return LevelLaw(corrected(logits, corrections[column]))

    def _number_law(self, column: int, index: int, hidden: Tensor) -> NumberLaw:
        network, numbers, corrections = self.network, self.block.numbers, self.sampler.corrections
        axis, head = network.axes[index], network.number_head
        assert head is not None
        anchors = torch.from_numpy(network.anchors(index, numbers)).float()[None]
        mixture = head(hidden, self.scores, anchors, slice(index, index + 1), axis.cell_count)
        copied = numbers[network.structure.sources[index]]
        if column not in corrections:
            corrections[column] = Correction.of_number(axis, mixture, copied, self.rng)
        chances = corrected(mixture.logits[0], corrections[column])
        return NumberLaw(chances, axis, mixture, corrections[column], copied)
