"""Drawing rows from a trained network."""

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lookalike.models.autoregressive.axis import OUTPUT_BINS, Axis
from lookalike.models.autoregressive.calibration import Correction
from lookalike.models.autoregressive.heads import Mixture
from lookalike.models.autoregressive.network import Network
from lookalike.models.autoregressive.structure import Structure
from lookalike.models.base import Block, Domain
from lookalike.summaries import Floats, Integers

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
            for head, group in zip(network.category_heads, network.groups, strict=True)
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
        axes = [Axis(marginal) for marginal in domain.numbers]
        width = state[f"{prefix}network.layers"].shape[-1]
        network = Network(domain, axes, structure, width, np.random.default_rng(0))
        weights = {name: state[f"{prefix}network.{name}"] for name in network.state_dict()}
        network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        corrections = {
            column: Correction(*arrays(f"correction.{column}", Correction))
            for column in structure.order.tolist()
        }
        return cls(domain, network, corrections)

    @torch.inference_mode()
    def sample(self, rows: int, rng: np.random.Generator) -> Block:
        """Draw the columns in their order."""
        network, first_number = self.network, len(self.domain.categories)
        order = network.structure.order
        codes = np.zeros((first_number, rows), dtype=np.int64)
        block = Block(np.zeros((len(network.axes), rows)), codes)
        scores = torch.zeros(len(network.axes), rows)
        embedded = torch.empty(len(order), rows, self.embeddings.shape[1])
        mixing = self.mixing[order][:, order]
        for turn, column in enumerate(order.tolist()):
            first = turn - turn % PANEL
            if turn == first:  # one pass over the far columns serves a whole panel
                from_far = mixing[first : first + PANEL, :first] @ embedded[:first].flatten(1)
            near = embedded[first:turn].flatten(1)
            context = from_far[turn - first] + mixing[turn, first:turn] @ near
            hidden = network.hidden(context.view(1, *embedded.shape[1:]), [column])
            if column < first_number:
                inputs = block.codes[column] = self._category(column, hidden, rng)
            else:
                index = column - first_number
                block.numbers[index] = self._number(index, hidden, scores, block.numbers, rng)
                placed = network.axes[index].place(block.numbers[index])
                inputs, scores[index] = placed.inputs, torch.from_numpy(placed.scores)
            found = torch.from_numpy(inputs + network.first_inputs[column])
            torch.index_select(self.embeddings, 0, found, out=embedded[turn])
        return block

    def _category(self, column: int, hidden: Tensor, rng: np.random.Generator) -> Integers:
        shares = self.domain.categories[column].shares
        head, at = self.category_heads[column]
        logits = head(hidden, at, len(shares))[0]
        if column not in self.corrections:
            self.corrections[column] = Correction.of_category(logits, np.array(shares))
        return _choose(logits, self.corrections[column], rng)

    def _number(
        self, index: int, hidden: Tensor, scores: Tensor, numbers: Floats, rng: np.random.Generator
    ) -> Floats:
        network, column = self.network, len(self.domain.categories) + index
        axis, head = network.axes[index], network.number_head
        assert head is not None
        anchors = torch.from_numpy(network.anchors(index, numbers)).float()[None]
        mixture: Mixture = head(hidden, scores, anchors, slice(index, index + 1), axis.cell_count)
        copied = numbers[network.structure.sources[index]]
        if column not in self.corrections:
            self.corrections[column] = Correction.of_number(axis, mixture, copied, rng)
        correction = self.corrections[column]

        part = _choose(mixture.logits[0], correction, rng)
        uniforms, cell = _stratified(len(part), rng), part - head.first_cell
        bump = torch.from_numpy(part.clip(max=head.bumps - 1))[None]
        centre, precision = (t[0].gather(0, bump)[0] for t in (mixture.centres, mixture.precisions))
        in_bump = torch.special.ndtr(centre + torch.from_numpy(uniforms).logit() / precision)
        in_bin = (cell - len(axis.own) + uniforms) / OUTPUT_BINS
        position = np.where(cell < len(axis.own), in_bump.numpy(), in_bin)
        position = np.interp(position, correction.drawn, correction.wanted).clip(1e-9, 1 - 1e-9)
        values = axis.marginal.rounded(axis.line.quantile(position), rng.random(len(part)))
        is_own = (cell >= 0) & (cell < len(axis.own))
        values[is_own] = axis.own[cell[is_own]]
        for source, source_values in enumerate(copied):
            is_copy = (part == head.bumps + source) & ~np.isnan(source_values)
            values[is_copy] = axis.marginal.nearest(source_values[is_copy])
        return values


def _stratified(count: int, rng: np.random.Generator) -> Floats:
    """Uniform numbers that cover 0..1 evenly. In random order, each alone is a fair draw."""
    return (rng.permutation(count) + rng.random(count)) / count


def _choose(logits: Tensor, correction: Correction, rng: np.random.Generator) -> Integers:
    """One part for each row of logits (part, row), by inverting their running sum."""
    weights = (logits + torch.from_numpy(correction.shifts).float()[:, None]).softmax(dim=0)
    below = torch.ones(len(weights) - 1, len(weights)).tril() @ weights
    uniforms = torch.from_numpy(_stratified(weights.shape[1], rng) * (1 - 1e-5)).float()
    chosen: Integers = below.le_(uniforms).sum(dim=0).long().numpy()
    return chosen
