"""The circumstances of one fit: its seed, deadline, device, workers and progress."""

import math
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Self, TypeVar

import numpy as np

from lookalike.errors import LookalikeError, whole_number
from lookalike.models.checkpoints import Checkpoints

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[float], None]
SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


class Workers:
    """Runs jobs in this process. A subclass runs them on a cluster."""

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        """Apply a job to each item, and return the results in order."""
        return map(job, items)

    def each(self, jobs: Sequence[Callable[[], Result]]) -> Iterable[Result]:
        """Run independent jobs, and return the results in order."""
        return (job() for job in jobs)


@dataclass(frozen=True)
class Run:
    """Everything that a fit depends on besides the table and the method."""

    seed: int
    deadline: float  # on the clock of `time.monotonic`
    device: str
    progress: Progress
    time_limit: float = math.inf  # as it was given, in seconds
    checkpoints: Checkpoints | None = None
    workers: Workers = field(default_factory=Workers)

    @classmethod
    def start(
        cls,
        seed: int | None = None,
        time_limit: float | str | None = None,
        device: str = "auto",
        progress: Progress | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Self:
        """Check the arguments and start the clock. The seed defaults to a checkpoint's, if any."""
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
            raise LookalikeError(
                f"There is no device {device!r}. Use auto, cpu, cuda, cuda:N or mps."
            )
        limit = math.inf if time_limit is None else _seconds(time_limit)
        if seed is None and checkpoints:
            seed = checkpoints.seed
        if seed is None:
            seed = int(np.random.default_rng().integers(2**63))
        seed = whole_number(seed, "The seed")
        checkpoints = checkpoints and replace(checkpoints, seed=seed)
        deadline = time.monotonic() + limit
        return cls(seed, deadline, device, progress or (lambda _: None), limit, checkpoints)

    def showing(self, progress: Progress) -> Self:
        """Return this run with another progress callback."""
        return replace(self, progress=progress)

    def shared(self, sizes: Sequence[float]) -> Iterator[Self]:
        """Yield a run for each of several jobs. Each gets a share, by size, of the time left."""
        edges = np.cumsum([0, *sizes]) / sum(sizes)
        for number, (start, end) in enumerate(pairwise(edges.tolist())):

            def report(share: float, start: float = start, end: float = end) -> None:
                self.progress(start + share * (end - start))

            now, seed = time.monotonic(), self.seed * len(sizes) + number
            deadline = now + (self.deadline - now) * (end - start) / (1 - start)
            limit = self.time_limit * (end - start)
            yield replace(self, seed=seed, deadline=deadline, time_limit=limit, progress=report)

    def generator(self, purpose: str) -> np.random.Generator:
        """Return a separate random stream for each purpose, so that no use shifts another."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])


def _seconds(limit: float | str) -> float:
    parts = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) ?([a-z]*)", str(limit).strip().lower())
    if not parts or parts[2] not in SECONDS or float(parts[1]) == 0:
        raise LookalikeError(f"{limit!r} is not a time limit. Give one such as 30s, 5m or 1.5h.")
    return float(parts[1]) * SECONDS[parts[2]]
