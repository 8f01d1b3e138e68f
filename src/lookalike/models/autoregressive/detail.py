"""How finely the network looks at each number.

Weights on fast cosines mostly learn noise, which is memorising. But a latitude says something new
every few miles. So a cosine is damped unless the later columns plainly vary with it.
"""

import numpy as np
import torch

from lookalike.models.autoregressive.axis import COSINES, Placed
from lookalike.summaries import Floats, Integers

SLOW = 4  # cosines that every number has
CONVINCING = 15  # standard errors
MOST_FEATURES = 150
K = np.arange(1, COSINES + 1)
BANDS = np.exp(-0.5 * (np.log(K[:, None] / K) / 0.3) ** 2)
BANDS /= BANDS.sum(axis=1, keepdims=True)


def cosine_gains(placed: list[Placed], codes: Integers, is_before: np.ndarray) -> Floats:
    """For each number and k, twice the correlation of cos(pi k u) with a later column's feature.

    That is a root mean square over a band of k, beyond chance and beyond what slow cosines and own
    values explain. It is kept between k^-1.75 and k^-0.75. Categories count first in `is_before`.
    """
    rows, gains = codes.shape[1], np.tile(K**-1.75, (len(placed), 1))
    angles = [(np.pi * (at.lower + at.upper) / 2).astype(np.float32) for at in placed]
    features = [column == np.arange(3)[:, None] for column in codes]
    features += [np.cos(K[:3, None].astype(np.float32) * own) for own in angles]
    stacked = np.vstack(features, dtype=np.float32)
    stacked /= stacked.std(axis=1, keepdims=True) + 1e-6
    for index, (at, own) in enumerate(zip(placed, angles, strict=True)):
        if not len(
            later := stacked[np.repeat(is_before[:, len(codes) + index], 3)][:MOST_FEATURES]
        ):
            continue
        cosines = np.float32(2**0.5) * np.cos(K[:, None].astype(np.float32) * own)
        plain = np.vstack(
            [at.scores, cosines[:SLOW], at.own == np.unique(at.own)[:, None]], dtype=np.float32
        )
        products = _products(np.vstack([plain, cosines]), np.vstack([plain, later]))
        (gram, with_later), (with_cosines, direct) = (
            np.hsplit(part, [len(plain)]) for part in np.vsplit(products, [len(plain)])
        )
        left = direct - with_cosines @ np.linalg.pinv(gram, 1e-5, hermitian=True) @ with_later
        chance = (1 + CONVINCING * np.sqrt(2 * (BANDS**2).sum(axis=1))) / rows
        shared = ((BANDS @ (left / rows) ** 2).max(axis=1) - chance).clip(0)
        gains[index] = np.clip(2 * np.sqrt(shared), gains[index], K**-0.75)
    return gains


def _products(a: np.ndarray, b: np.ndarray) -> Floats:
    """Through PyTorch, which unlike NumPy keeps to the threads that it is given."""
    return (torch.from_numpy(a) @ torch.from_numpy(b).T).double().numpy()
