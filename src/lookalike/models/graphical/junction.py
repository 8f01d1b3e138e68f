"""Exact inference in a graphical model, by passing messages along a junction tree.

A clique is a tuple of columns in ascending order, and its table has one axis for each.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from lookalike.arrays import Floats, Integers
from lookalike.models.resampling import stratified_choice

Clique = tuple[int, ...]


def _eliminated(sizes: Sequence[int], cliques: Iterable[Clique]) -> Iterator[Clique]:
    """The maximal cliques of a triangulation that always takes the smallest table next."""
    near = {column: {column} for column in range(len(sizes))}
    for clique in cliques:
        for column in clique:
            near[column].update(clique)
    cells = {column: math.prod(sizes[c] for c in own) for column, own in near.items()}
    found: list[set[int]] = []
    while cells:
        column = min(cells, key=cells.__getitem__)
        own = near[column]
        del cells[column]
        for other in own - {column}:
            near[other] = (near[other] | own) - {column}
            cells[other] = math.prod(sizes[c] for c in near[other])
        if not any(own <= earlier for earlier in found):
            found.append(own)
            yield tuple(sorted(own))


def model_cells(sizes: Sequence[int], cliques: Iterable[Clique]) -> int:
    """How many numbers the junction tree of these cliques holds."""
    return sum(math.prod(sizes[c] for c in node) for node in _eliminated(sizes, cliques))


class JunctionTree:
    """A junction tree, with nodes in an order that has the running intersection property."""

    def __init__(self, sizes: Sequence[int], cliques: Iterable[Clique]) -> None:
        self.sizes, waiting = list(sizes), list(_eliminated(sizes, cliques))
        self.nodes, self.parents = [waiting.pop()], [0]
        links = {node: (len({*node} & {*self.nodes[0]}), 0) for node in waiting}
        while links:  # Prim's tree of the largest overlaps
            node = max(links, key=lambda own: links[own][0])
            self.parents.append(links.pop(node)[1])
            self.nodes.append(node)
            for other, link in links.items():
                links[other] = max(link, (len({*other} & {*node}), len(self.nodes) - 1))
        pairs = zip(self.nodes, self.parents, strict=True)
        self.shared = [tuple(c for c in node if c in self.nodes[parent]) for node, parent in pairs]
        self.shared[0] = ()

    def shape(self, clique: Clique, within: Clique | None = None) -> list[int]:
        """Return the shape of a clique's table, made to broadcast over `within` if it is given."""
        return [self.sizes[c] if c in clique else 1 for c in within or clique]

    def home(self, clique: Clique) -> int:
        """The smallest node that holds a clique."""
        holding = (i for i, node in enumerate(self.nodes) if {*clique} <= {*node})
        return min(holding, key=lambda i: math.prod(self.shape(self.nodes[i])))

    def beliefs(self, logs: Sequence[Floats]) -> list[Floats]:
        """Each node's probabilities, under p(row) proportional to exp(the sum of their `logs`)."""
        tables, messages = [np.exp((own - own.max()).clip(-200)) for own in logs], {}
        for index in range(len(tables) - 1, 0, -1):
            parent, shared = self.parents[index], self.shared[index]
            message = messages[index] = summed(tables[index], self.nodes[index], shared) + 1e-290
            shape = self.shape(shared, self.nodes[parent])
            tables[parent] *= (message / message.max()).reshape(shape)
        tables[0] /= tables[0].sum()
        for index in range(1, len(tables)):
            parent, shared = self.parents[index], self.shared[index]
            ratio = summed(tables[parent], self.nodes[parent], shared) / messages[index]
            tables[index] *= ratio.reshape(self.shape(shared, self.nodes[index]))
        return tables


def summed(table: Floats, clique: Clique, kept: Clique) -> Floats:
    """Marginalise a clique's table onto the `kept` columns."""
    for axis in (i for i, column in enumerate(clique) if column not in kept):
        # One product for each axis is several times faster than `sum` on such short axes.
        shape = table.shape
        flat = table.reshape(math.prod(shape[:axis]), shape[axis], -1)
        ones = np.ones(shape[axis])
        total = flat[:, :, 0] @ ones if flat.shape[2] == 1 else ones @ flat
        table = total.reshape(*shape[:axis], 1, *shape[axis + 1 :])
    return table.reshape([size for size, c in zip(table.shape, clique, strict=True) if c in kept])


def draw(
    nodes: Sequence[Clique], beliefs: Sequence[Floats], rows: int, rng: np.random.Generator
) -> Integers:
    """Draw codes (column, row) node by node, stratified among rows with equal earlier codes."""
    codes: dict[int, Integers] = {}
    for node, table in zip(nodes, beliefs, strict=True):
        old = [axis for axis, column in enumerate(node) if column in codes]
        new = [axis for axis, column in enumerate(node) if column not in codes]
        shape = [table.shape[i] for i in new]
        chances = table.transpose(old + new).reshape(-1, math.prod(shape)) + 1e-300
        past = np.zeros(rows, dtype=np.int64)
        for axis in old:
            past = past * table.shape[axis] + codes[node[axis]]
        drawn = stratified_choice(chances, past, rng)
        codes |= {node[i]: own for i, own in zip(new, np.unravel_index(drawn, shape), strict=True)}
    return np.array([codes[column] for column in range(len(codes))])
