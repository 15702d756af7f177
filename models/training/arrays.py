"""Training is written once, in the part of NumPy's interface that torch shares.

A CPU trains with NumPy, which is faster on small matrices and much faster to load. Only a GPU
needs torch.
"""

import sys
from typing import Any

import numpy as np

Array = Any  # a NumPy array or a torch tensor


def library_of(array: Array) -> Any:
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def like(array: Array, values: Any) -> Array:
    """The values with the array's library, number type and device."""
    return library_of(array).asarray(values, dtype=array.dtype, device=array.device)


def empty(array: Array, *shape: int) -> Array:
    """Uninitialised memory with the array's library, number type and device."""
    return library_of(array).empty(shape, dtype=array.dtype, device=array.device)


def to_numpy(array: Array) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def dot(first: Array, second: Array) -> Array:
    """The inner product along the last axis."""
    return library_of(first).linalg.vecdot(first, second)


def finite(array: Array) -> Array:
    """The array with 0 in place of NaN and infinity."""
    xp = library_of(array)
    return xp.where(xp.isfinite(array), array, 0)
