"""Where a network trains, and in what precision."""

from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from lookalike.errors import LookalikeError

# Below this many cells in a batch, launching kernels should cost more than a GPU saves. It is a
# judgement, and was not measured on a GPU.
MIN_GPU_CELLS = 10_000


def pick_device(name: str, batch_cells: int) -> torch.device:
    """Return the named device. `auto` is a GPU if there is one and the batches are large."""
    if name == "auto":
        pays = batch_cells >= MIN_GPU_CELLS and torch.cuda.is_available()
        return torch.device("cuda" if pays else "cpu")
    kind, _, index = name.partition(":")
    if kind != "cpu":
        count = torch.cuda.device_count() if kind == "cuda" else torch.backends.mps.is_available()
        if int(index or 0) >= count:
            raise LookalikeError(f"PyTorch finds no device {name!r} here. Use cpu or auto.")
    return torch.device(name)


def constant(array: ArrayLike, dtype: torch.dtype = torch.float32) -> Tensor:
    """A tensor that moves with its network, but is neither trained nor saved."""
    return nn.Buffer(torch.tensor(np.asarray(array), dtype=dtype), persistent=False)


@cache
def matrix_precision(device: torch.device) -> torch.dtype:
    """Return bfloat16 on a CPU with instructions for it, where it is faster; else float32."""
    is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32
