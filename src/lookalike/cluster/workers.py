"""Workers on a Ray cluster: Ray Data for passes over rows, and Ray tasks for whole jobs.

Ray runs a job again if its worker dies, so every job must give the same result when repeated.
A job that kills every worker, as by using all memory, ends in an error after `MOST_ATTEMPTS`.
"""

import logging
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import ray
import ray.data
from ray.exceptions import NodeDiedError, OutOfMemoryError, WorkerCrashedError

from lookalike.errors import LookalikeError
from lookalike.models.run import Item, Result, Workers

MOST_ATTEMPTS = 4
DEAD_WORKERS = (
    f"A job's worker died {MOST_ATTEMPTS} times, perhaps for lack of memory. Give the workers "
    "more memory, or leave out --ray."
)


class RayWorkers(Workers):
    """Runs jobs on the cluster that this process has joined."""

    def map(self, job: Callable[[Item], Result], items: Sequence[Item]) -> Iterable[Result]:
        shared, attempts = ray.put((job, items)), _counter_of_attempts()

        def do(row: dict[str, Any]) -> dict[str, bytes]:
            if ray.get(attempts.begin.remote(int(row["id"]))) > MOST_ATTEMPTS:
                return {"result": ray.cloudpickle.dumps(LookalikeError(DEAD_WORKERS))}
            job, items = ray.get(shared)
            return {"result": ray.cloudpickle.dumps(_attempt(lambda: job(items[row["id"]])))}

        numbers = ray.data.range(len(items), override_num_blocks=len(items))
        numbers.context.execution_options.preserve_order = True
        try:
            with _quiet("ray.data"):
                for row in numbers.map(do).iter_rows():
                    yield _outcome(pickle.loads(row["result"]))
        finally:
            if ray.is_initialized():  # after a shutdown, `kill` would start a new cluster
                ray.kill(attempts)

    def each(self, jobs: Sequence[Callable[[], Result]]) -> Iterable[Result]:
        attempt: Any = ray.remote(max_retries=MOST_ATTEMPTS - 1)(_attempt)
        return map(_awaited, [attempt.remote(job) for job in jobs])


def _counter_of_attempts() -> Any:
    """Start an actor that counts each job's attempts, since Ray Data retries without limit.

    The option that sets Ray Data's own limit, `ray_remote_args`, is deprecated. The class is local
    so that it is pickled by value, and its process need not import lookalike.
    """

    class Attempts:
        def __init__(self) -> None:
            self.counts = Counter[int]()

        def begin(self, job: int) -> int:
            self.counts[job] += 1
            return self.counts[job]

    actor: Any = ray.remote(Attempts)
    return actor.options(num_cpus=0, max_restarts=MOST_ATTEMPTS, max_task_retries=-1).remote()


def _awaited(task: Any) -> Any:
    try:
        return _outcome(ray.get(task))
    except (WorkerCrashedError, OutOfMemoryError, NodeDiedError) as error:
        raise LookalikeError(DEAD_WORKERS) from error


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
