"""Where a network trains, and in what precision."""

from functools import cache

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from lookalike.errors import LookalikeError

GPU_PAYS_FROM = 10_000  # cells in a batch: below it, launching kernels takes longer than the work


def pick_device(name: str, batch_cells: int) -> torch.device:
    """The named device, or for `auto` a GPU where there is one and the batches are large."""
    if name == "auto":
        pays = batch_cells >= GPU_PAYS_FROM and torch.cuda.is_available()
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
    """On a processor with instructions for bfloat16, products in it are several times faster."""
    is_native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32
