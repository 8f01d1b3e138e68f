"""Ray Data for passes over rows, Ray tasks for whole jobs, and Ray Train for one fit.

Ray runs a job again if its worker dies, so every job here gives the same result twice.
"""

import importlib
import logging
import pickle
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray
import ray.data
import torch
import torch.distributed
from ray.util.queue import Queue

from lookalike.errors import LookalikeError
from lookalike.models import Domain, Method, Model, Outcome, Run, Training, Workers
from lookalike.models.run import Item, Result

MOST_TRAINERS = 8  # beyond which a share of a batch is too small
RESTARTS = 3
# PyTorch asks DNS for the name of its own address, and listens on that of the host's name.
ONLY_LOOPBACK = {
    "RES_OPTIONS": "attempts:0",
    "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0",
}


@dataclass(frozen=True)
class RayWorkers(Workers):
    """Those of the cluster that this process has joined."""

    scratch: Path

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

    def fit(
        self, method: Method, domain: Domain, training: Training, run: Run
    ) -> tuple[Model, Outcome]:
        if not method.has_steps:
            return super().fit(method, domain, training, run)
        api: Any = importlib.import_module("ray.train")  # its annotations are out of date
        from ray.train.torch import TorchTrainer

        rows, results = (
            ray.put(replace(training, blocks=list(training.blocks))),
            Queue(actor_options={"num_cpus": 0}),
        )
        plain = replace(
            run,
            progress=lambda _: None,
            workers=Workers(),
            deadline=run.deadline - time.monotonic(),
        )
        is_local = ray.util.get_node_ip_address() == "127.0.0.1"
        on_gpus = run.device.startswith("cuda")
        count = int(ray.cluster_resources().get("GPU" if on_gpus else "CPU", 0))

        def work() -> None:
            team = _Team(torch.distributed.get_rank(), torch.distributed.get_world_size(), on_gpus)
            device = f"cuda:{torch.cuda.current_device()}" if on_gpus else "cpu"
            own = replace(
                plain, team=team, deadline=time.monotonic() + plain.deadline, device=device
            )
            result = _attempt(lambda: method.fit(domain, ray.get(rows), own))
            if not team.rank:
                results.put(
                    result if isinstance(result, LookalikeError) else (result[0].state(), result[1])
                )

        if not count:
            raise LookalikeError(f"The cluster has no {'GPU' if on_gpus else 'CPU'} to train on.")
        with _quiet("ray.train"):
            TorchTrainer(
                work,
                scaling_config=api.ScalingConfig(
                    num_workers=min(count, MOST_TRAINERS), use_gpu=on_gpus
                ),
                run_config=api.RunConfig(
                    storage_path=str(self.scratch),
                    worker_runtime_env={"env_vars": ONLY_LOOPBACK if is_local else {}},
                    failure_config=api.FailureConfig(max_failures=RESTARTS),
                ),
            ).fit()
        state, outcome = _outcome(results.get())
        return method.restore(
            domain, {name: array.copy() for name, array in state.items()}
        ), outcome


@dataclass
class _Team:
    rank: int
    size: int
    on_gpus: bool

    def mean(self, tensor: torch.Tensor) -> torch.Tensor:
        total = tensor.to(
            "cuda" if self.on_gpus else "cpu", copy=True, memory_format=torch.contiguous_format
        )
        torch.distributed.all_reduce(total)
        return total.to(tensor.device) / self.size


def _attempt(job: Callable[[], Result]) -> Result | LookalikeError:
    """A user's mistake travels as a value, so that it arrives without a traceback."""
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
