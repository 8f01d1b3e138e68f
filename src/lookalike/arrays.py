"""Names for the NumPy arrays that pass between the layers, and their spread."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]


def standard_deviation(values: Floats) -> Any:
    """Return the standard deviation along the first axis, ignoring NaN.

    Scaling by a power of two loses no digit, and keeps the squares within the range of floats.

    >>> standard_deviation(np.array([[-1e300, -1e-300], [1e300, 1e-300]])).tolist()
    [1e+300, 1e-300]
    """
    exponents = np.frexp(np.fmax.reduce(np.abs(values), initial=0))[1]
    return np.ldexp(np.nanstd(np.ldexp(values, -exponents), axis=0), exponents)
