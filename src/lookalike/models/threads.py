"""Running several small networks side by side."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Result = TypeVar("Result")


def side_by_side(
    jobs: Sequence[Callable[[], Result]], stop: Callable[[], None] = lambda: None
) -> list[Result]:
    """Run each job on a thread of its own, with an equal part of PyTorch's threads.

    Small operations gain little from being split among cores, so this is the faster way to use
    them. `stop` tells the jobs to give up, after an error or Ctrl-C.
    """
    threads = torch.get_num_threads()

    def prepare() -> None:
        torch.set_num_threads(max(threads // len(jobs), 1))
        torch.set_flush_denormal(True)  # for this thread alone; vanishing gradients are slow

    try:
        with ThreadPoolExecutor(len(jobs), initializer=prepare) as pool:
            try:
                return [future.result() for future in [pool.submit(job) for job in jobs]]
            finally:
                stop()
    finally:
        torch.set_num_threads(threads)
