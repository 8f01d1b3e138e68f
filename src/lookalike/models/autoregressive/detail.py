"""How much fine detail the network sees of each numeric column.

Weights on high-frequency cosines mostly memorise noise. Yet a column such as a latitude carries
information at a fine scale. So a cosine is damped unless later columns clearly vary with it.
"""

import numpy as np
import torch

from lookalike.arrays import Floats, Integers
from lookalike.models.autoregressive.axis import COSINES, Placed

SLOW = 4  # low-frequency cosines, whose effect is regressed out
MIN_STANDARD_ERRORS = 15  # a judgement that trades missed detail against learned noise
MOST_FEATURES = 150
K = np.arange(1, COSINES + 1)
BANDS = np.exp(-0.5 * (np.log(K[:, None] / K) / 0.3) ** 2)
BANDS /= BANDS.sum(axis=1, keepdims=True)


def cosine_gains(placed: list[Placed], codes: Integers, is_before: np.ndarray) -> Floats:
    """Return the gain (number, k) of each input feature cos(pi k u).

    The gain is twice the cosine's strongest correlation with a feature of a later column: a root
    mean square over a band of k, less what chance, slow cosines and point masses explain. It is
    clipped between k^-1.75 and k^-0.75. `is_before` numbers the categorical columns first.
    """
    rows, gains = codes.shape[1], np.tile(K**-1.75, (len(placed), 1))
    angles = [(np.pi * (at.lower + at.upper) / 2).astype(np.float32) for at in placed]
    features = [column == np.arange(3)[:, None] for column in codes]
    features += [np.cos(K[:3, None].astype(np.float32) * own) for own in angles]
    stacked = np.vstack(features, dtype=np.float32)
    stacked /= stacked.std(axis=1, keepdims=True) + 1e-6
    for index, (at, own) in enumerate(zip(placed, angles, strict=True)):
        later = stacked[np.repeat(is_before[:, len(codes) + index], 3)][:MOST_FEATURES]
        if not len(later):
            continue
        cosines = np.float32(2**0.5) * np.cos(K[:, None].astype(np.float32) * own)
        plain = np.vstack(
            [at.scores, cosines[:SLOW], at.point == np.unique(at.point)[:, None]], dtype=np.float32
        )
        products = _products(np.vstack([plain, cosines]), np.vstack([plain, later]))
        (gram, with_later), (with_cosines, direct) = (
            np.hsplit(part, [len(plain)]) for part in np.vsplit(products, [len(plain)])
        )
        left = direct - with_cosines @ np.linalg.pinv(gram, 1e-5, hermitian=True) @ with_later
        chance = (1 + MIN_STANDARD_ERRORS * np.sqrt(2 * (BANDS**2).sum(axis=1))) / rows
        shared = ((BANDS @ (left / rows) ** 2).max(axis=1) - chance).clip(0)
        gains[index] = np.clip(2 * np.sqrt(shared), gains[index], K**-0.75)
    return gains


def _products(a: np.ndarray, b: np.ndarray) -> Floats:
    """Compute a @ b.T in PyTorch, which unlike NumPy respects the thread limit."""
    return (torch.from_numpy(a) @ torch.from_numpy(b).T).double().numpy()
