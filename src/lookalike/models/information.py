"""Mutual information between columns of small integer codes."""

import numpy as np

from lookalike.arrays import Floats, Integers

COARSE_LEVELS = 12  # codes lie below this


def mutual_information(codes: Integers) -> Floats:
    """I(a; b) = H(a) + H(b) - H(a, b) for each pair of columns of codes."""
    width, rows = codes.shape
    cells = COARSE_LEVELS**2
    offset_codes = codes + cells * np.arange(width)[:, None]
    joint = np.zeros((width, width))
    for i, column in enumerate(codes):
        pairs = offset_codes + COARSE_LEVELS * column
        counts = np.bincount(pairs.ravel(), minlength=width * cells)
        shares = counts.reshape(width, cells) / rows
        joint[i] = -(shares * np.log(shares + 1e-300)).sum(axis=1)
    alone = joint.diagonal()
    return (alone[:, None] + alone - joint) * (1 - np.eye(width))
