"""Running small networks on threads of their own."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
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


def on_drawing_threads(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run short jobs side by side. Each has one core, so its result is the same on any number."""
    threads = torch.get_num_threads()
    try:
        return list(_drawing_threads(os.getpid(), threads).map(_on_one_core, jobs))
    finally:
        torch.set_num_threads(threads)


@cache
def _drawing_threads(process: int, count: int) -> ThreadPoolExecutor:
    """They last, since PyTorch warms up anew in each thread. A forked process needs its own."""
    return ThreadPoolExecutor(count)


def _on_one_core(job: Callable[[], Result]) -> Result:
    with working_with(1):
        return job()


class _StoppedError(Exception):
    """Ends one network's training when another's has failed, or on Ctrl-C."""


def train_side_by_side(jobs: Sequence[Callable[[Run], Result]], run: Run) -> list[Result]:
    """Give each job a thread, a seed and a part of the cores, and show the slowest's progress.

    Small operations gain little from being split among cores, so this is the faster way to use
    them.
    """
    stopped, done, threads = threading.Event(), [0.0] * len(jobs), torch.get_num_threads()

    def report(index: int, share: float) -> None:
        if stopped.is_set():
            raise _StoppedError
        done[index] = share
        run.progress(min(done))

    def do(index: int) -> Result:
        own = replace(run, seed=run.seed * len(jobs) + index, progress=partial(report, index))
        with working_with(max(threads // len(jobs), 1)):
            return jobs[index](own)

    # The members of a team must meet in one order.
    with ThreadPoolExecutor(1 if run.team else len(jobs)) as pool:
        try:
            return list(pool.map(do, range(len(jobs))))
        finally:
            stopped.set()
            pool.shutdown()
            torch.set_num_threads(threads)
