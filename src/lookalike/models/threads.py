"""Running small networks on threads of their own."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import TypeVar

import torch

from lookalike.models.run import Run

Result = TypeVar("Result")


@contextmanager
def working_with(threads: int) -> Iterator[None]:
    """Give PyTorch so many threads, and let it flush denormal floats, which are slow, to zero."""
    before, was_flushing = torch.get_num_threads(), sys.float_info.min / 2 == 0
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(was_flushing)


def side_by_side(
    jobs: Sequence[Callable[[], Result]], stop: Callable[[], None] = lambda: None
) -> list[Result]:
    """Run each job on a thread of its own, with an equal part of PyTorch's threads.

    Small operations gain little from being split among cores, so this is the faster way to use
    them. `stop` tells the jobs to give up, after an error or Ctrl-C.
    """
    threads = torch.get_num_threads()

    def do(job: Callable[[], Result]) -> Result:
        with working_with(max(threads // len(jobs), 1)):
            return job()

    try:
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                return [future.result() for future in [pool.submit(do, job) for job in jobs]]
            finally:
                stop()
    finally:
        torch.set_num_threads(threads)


class _StoppedError(Exception):
    """Ends one network's training when another's has failed, or on Ctrl-C."""


def train_side_by_side(jobs: Sequence[Callable[[Run], Result]], run: Run) -> list[Result]:
    """Give each job a run with a seed of its own, and show the progress of the slowest."""
    stopped, done = threading.Event(), [0.0] * len(jobs)

    def report(index: int, share: float) -> None:
        if stopped.is_set():
            raise _StoppedError
        done[index] = share
        run.progress(min(done))

    def own(index: int) -> Run:
        return replace(run, seed=run.seed * len(jobs) + index, progress=partial(report, index))

    if run.team:  # whose members must meet in one order
        return [job(own(index)) for index, job in enumerate(jobs)]
    return side_by_side([partial(job, own(index)) for index, job in enumerate(jobs)], stopped.set)
