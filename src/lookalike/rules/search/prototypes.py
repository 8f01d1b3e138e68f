"""Describe regions of a plane by prototypes: a point belongs to the region of the nearest one."""

import numpy as np

from lookalike.arrays import Floats, Integers

# These are judgements.
RIVALS = 4  # the nearest prototypes of a point's own region, and of others, that training considers
ROUNDS, STEPS = 3, 25
SOFTNESS = (0.3, 0.03)  # of the loss at the start and at the end, in units of the margin
FIRST_STEP = 0.06  # as a share of a prototype's distance from its points
AT_ONCE = 2_000  # points, which bounds the memory


def nearest(
    points: Floats, regions: Integers, prototypes: Floats, labels: Integers, count: int = 1
) -> tuple[Integers, Integers]:
    """Return (point, rank) the nearest prototypes of each point's own region, and of the others."""
    found = np.zeros((2, len(points), count), dtype=np.int64)
    centres = prototypes.astype(np.float32)
    for start in range(0, len(points), AT_ONCE):
        rows = slice(start, start + AT_ONCE)
        distances = (centres**2).sum(axis=1) - 2 * points[rows].astype(np.float32) @ centres.T
        is_own = regions[rows, None] == labels
        for side, is_allowed in enumerate((is_own, ~is_own)):
            left = np.where(is_allowed, distances, np.inf)
            for rank in range(count):
                best, places = left.argmin(axis=1), np.arange(len(left))
                is_left = np.isfinite(left[places, best])
                found[side, rows, rank] = np.where(is_left, best, found[side, rows, 0])
                left[places, best] = np.inf
    return found[0], found[1]


def margins(points: Floats, own: Floats, other: Floats) -> Floats:
    """Return (d+ - d-) / (d+ + d-) of the squared distances. Above 0, the other one is nearer."""
    near, far = (((points - ends) ** 2).sum(axis=1) for ends in (own, other))
    return (near - far) / (near + far + 1e-12)


def fit_prototypes(points: Floats, regions: Integers, least: int) -> tuple[Floats, Integers]:
    """Fit by generalised learning vector quantisation (Sato and Yamada 1996).

    Each prototype starts as the mean of `least` points or more, or of a whole region. Steps of a
    shrinking size then lower the sum of softplus(margin / softness).
    """
    cells = [(r, own) for r in np.unique(regions) for own in _halved(points[regions == r], least)]
    labels = np.array([region for region, _ in cells])
    prototypes = np.array([own.mean(axis=0) for _, own in cells])
    sizes = FIRST_STEP * np.array([np.hypot(*own.std(axis=0)) for _, own in cells])
    velocity = np.zeros_like(prototypes)
    for turn in range(ROUNDS):
        rivals = nearest(points, regions, prototypes, labels, RIVALS)
        is_close = margins(points, *(prototypes[own[:, 0]] for own in rivals)) > -0.8 + turn / 5
        close, rivals = points[is_close], (rivals[0][is_close], rivals[1][is_close])
        for progress in (turn + np.arange(STEPS) / STEPS) / ROUNDS:
            softness = SOFTNESS[0] * (SOFTNESS[1] / SOFTNESS[0]) ** progress
            velocity = 0.7 * velocity + _descent(close, prototypes, rivals, softness)
            lengths = np.hypot(*velocity.T) + 1e-3
            prototypes += velocity * (sizes * (1 - progress) / lengths)[:, None]
    return prototypes, labels


def _descent(
    points: Floats, prototypes: Floats, rivals: tuple[Integers, Integers], softness: float
) -> Floats:
    """Return the direction in which each prototype lowers the loss."""
    rows, (x, y), direction = (
        np.arange(len(points)),
        points.T[:, :, None],
        np.zeros_like(prototypes),
    )
    own, other = (
        r[rows, ((x - prototypes[r, 0]) ** 2 + (y - prototypes[r, 1]) ** 2).argmin(axis=1)]
        for r in rivals
    )
    margin = margins(points, prototypes[own], prototypes[other])
    weights = 1 / (1 + np.exp(-margin / softness))
    for sign, chosen in ((1, own), (-1, other)):
        towards = points - prototypes[chosen]
        towards *= (sign * weights * (1 - margin**2) / (np.hypot(*towards.T) + 1e-12))[:, None]
        for axis in (0, 1):
            direction[:, axis] += np.bincount(chosen, towards[:, axis], len(prototypes))
    return direction


def _halved(points: Floats, least: int) -> list[Floats]:
    """Halve points along their wider axis, for as long as each half has `least` points."""
    if len(points) < 2 * least:
        return [points]
    ordered = points[np.argsort(points[:, points.std(axis=0).argmax()], kind="stable")]
    return [cell for half in np.array_split(ordered, 2) for cell in _halved(half, least)]
