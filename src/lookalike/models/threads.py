"""Running small networks on threads of their own."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial

import torch

from lookalike.models.run import Result, Run


@contextmanager
def torch_threads(threads: int) -> Iterator[None]:
    """Set PyTorch's thread count, and flush denormal floats, which are slow, to zero."""
    before, was_flushing = torch.get_num_threads(), sys.float_info.min / 2 == 0
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_num_threads(before)
        torch.set_flush_denormal(was_flushing)


def on_sampling_threads(jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run short jobs in parallel on one core each, so results do not depend on the core count."""
    threads = torch.get_num_threads()
    try:
        return list(_sampling_pool(os.getpid(), threads).map(_on_one_core, jobs))
    finally:
        torch.set_num_threads(threads)


@cache
def _sampling_pool(process: int, count: int) -> ThreadPoolExecutor:
    """Keep a pool for each process, because PyTorch warms up again in every new thread."""
    return ThreadPoolExecutor(count)


def _on_one_core(job: Callable[[], Result]) -> Result:
    with torch_threads(1):
        return job()


class _StoppedError(Exception):
    """Ends one network's training when another's has failed, or on Ctrl-C."""


def train_in_parallel(jobs: Sequence[Callable[[Run], Result]], run: Run) -> list[Result]:
    """Give each job a thread, a seed and a share of the cores. Report the slowest's progress.

    Small operations gain little from being split among cores, so this uses the cores better.
    """
    stopped, done, threads = threading.Event(), [0.0] * len(jobs), torch.get_num_threads()

    def report(index: int, share: float) -> None:
        if stopped.is_set():
            raise _StoppedError
        done[index] = share
        run.progress(min(done))

    def do(index: int) -> Result:
        own = replace(run, seed=run.seed * len(jobs) + index, progress=partial(report, index))
        with torch_threads(max(threads // len(jobs), 1)):
            return jobs[index](own)

    with ThreadPoolExecutor(len(jobs)) as pool:
        try:
            return list(pool.map(do, range(len(jobs))))
        finally:
            stopped.set()
            pool.shutdown()
            torch.set_num_threads(threads)
