"""Workers on a Ray cluster: Ray Data for passes over rows, and Ray tasks for whole jobs.

Ray runs a job again if its worker dies, so every job must give the same result when repeated.
"""

import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
import ray.data

from lookalike.errors import LookalikeError
from lookalike.models.run import Item, Result, Workers


class RayWorkers(Workers):
    """Runs jobs on the cluster that this process has joined."""

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        shared = ray.put((job, items))

        def do(row: dict[str, Any]) -> dict[str, bytes]:
            job, items = ray.get(shared)
            return {"result": ray.cloudpickle.dumps(_attempt(lambda: job(items[row["id"]])))}

        numbers = ray.data.range(len(items), override_num_blocks=len(items))
        numbers.context.execution_options.preserve_order = True
        with _quiet("ray.data"):
            for row in numbers.map(do).iter_rows():
                yield _outcome(pickle.loads(row["result"]))

    def each(self, jobs: Sequence[Callable[[], Result]]) -> Iterable[Result]:
        attempt: Any = ray.remote(_attempt)
        started = [attempt.remote(job) for job in jobs]
        return (_outcome(ray.get(task)) for task in started)


def _attempt(job: Callable[[], Result]) -> Result | LookalikeError:
    """Run a job. A user's error is returned, so that it arrives without Ray's traceback."""
    try:
        return job()
    except LookalikeError as error:
        return error


def _outcome(result: Result | LookalikeError) -> Result:
    if isinstance(result, LookalikeError):
        raise result
    return result


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
