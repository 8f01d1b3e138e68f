"""The circumstances of one fit: its seed, deadline, device, workers and progress."""

import math
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Protocol, Self, TypeVar

import numpy as np

from lookalike.errors import LookalikeError, whole_number
from lookalike.models.checkpoints import Checkpoints

if TYPE_CHECKING:
    from torch import Tensor

    from lookalike.models.base import Domain, Method, Model, Outcome, Training

Item = TypeVar("Item")
Result = TypeVar("Result")
Progress = Callable[[float], None]
SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}


class Workers:
    """Who does the work. These are this process alone."""

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        """The result of a job on each part of some data, in their order."""
        return map(job, items)

    def each(self, jobs: Sequence[Callable[[], Result]]) -> Iterable[Result]:
        """The results of jobs that have nothing to do with each other, in their order."""
        return (job() for job in jobs)

    def fit(
        self, method: "Method", domain: "Domain", training: "Training", run: "Run"
    ) -> "tuple[Model, Outcome]":
        """Train a method."""
        return method.fit(domain, training, run)


class Team(Protocol):
    """Processes that take the same training steps, each on its share of every batch."""

    rank: int
    size: int

    def mean(self, tensor: "Tensor") -> "Tensor":
        """Over all of them. Each must call this at the same point."""


@dataclass(frozen=True)
class Run:
    """All that a fit takes from outside, but for the table and the method."""

    seed: int
    deadline: float  # on the clock of `time.monotonic`
    device: str
    progress: Progress
    time_limit: float = math.inf  # as it was given, in seconds
    workers: Workers = field(default_factory=Workers)
    checkpoints: Checkpoints | None = None
    team: Team | None = None

    @classmethod
    def start(
        cls,
        seed: int | None = None,
        time_limit: float | str | None = None,
        device: str = "auto",
        progress: Progress | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Self:
        """Check the arguments and start the clock. A checkpoint or the system may give the seed."""
        if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", device):
            raise LookalikeError(
                f"There is no device {device!r}. Use auto, cpu, cuda, cuda:N or mps."
            )
        limit = math.inf if time_limit is None else _seconds(time_limit)
        if seed is None and checkpoints:
            seed = checkpoints.seed
        seed = (
            int(np.random.default_rng().integers(2**63))
            if seed is None
            else whole_number(seed, "The seed")
        )
        checkpoints = checkpoints and replace(checkpoints, seed=seed)
        return cls(
            seed,
            time.monotonic() + limit,
            device,
            progress or (lambda _: None),
            limit,
            Workers(),
            checkpoints,
        )

    def showing(self, progress: Progress) -> Self:
        """This run, reporting its progress elsewhere."""
        return replace(self, progress=progress)

    def shared(self, sizes: Sequence[float]) -> Iterator[Self]:
        """A run for each of several jobs in turn, with its share of the time that is then left."""
        edges = np.cumsum([0, *sizes]) / sum(sizes)
        for number, (start, end) in enumerate(pairwise(edges.tolist())):

            def report(share: float, start: float = start, end: float = end) -> None:
                self.progress(start + share * (end - start))

            now, seed = time.monotonic(), self.seed * len(sizes) + number
            deadline = now + (self.deadline - now) * (end - start) / (1 - start)
            yield replace(
                self,
                seed=seed,
                deadline=deadline,
                time_limit=self.time_limit * (end - start),
                progress=report,
            )

    def generator(self, purpose: str) -> np.random.Generator:
        """A generator of its own for each purpose, so that none shifts another's numbers."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])


def _seconds(limit: float | str) -> float:
    parts = re.fullmatch(r"(\d*\.?\d+(?:e[-+]?\d+)?) ?([a-z]*)", str(limit).strip().lower())
    if not parts or parts[2] not in SECONDS or float(parts[1]) == 0:
        raise LookalikeError(f"{limit!r} is not a time limit. Give one such as 30s, 5m or 1.5h.")
    return float(parts[1]) * SECONDS[parts[2]]
