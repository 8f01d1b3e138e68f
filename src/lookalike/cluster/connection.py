"""Joining a Ray cluster, or starting one that keeps to this machine."""

import importlib.util
import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lookalike.errors import LookalikeError
from lookalike.models import Workers

# Ray reads these as it is imported. Without the first, it finds its address by a public DNS server.
ONLY_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_DATA_DISABLE_PROGRESS_BARS": "1"}
LOCAL_OPTIONS: dict[str, Any] = {"include_dashboard": False, "resources": {"TPU": 0}}


@contextmanager
def workers_at(address: str | None) -> Iterator[Workers]:
    """Yield the workers at a Ray address. "local" starts a cluster, and None uses this process."""
    if address is None:
        yield Workers()
        return
    if not importlib.util.find_spec("ray"):
        raise LookalikeError('--ray needs the ray extra. Install it with: pip install ".[ray]"')
    is_local = address == "local"
    imported = sys.modules.get("ray")
    if is_local and imported and imported._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise LookalikeError(
            "Ray is already imported, and would reach beyond this machine. Set "
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 before that, or give a cluster's address."
        )
    variables = QUIET | (ONLY_LOOPBACK if is_local else {})
    with tempfile.TemporaryDirectory() as home, _environment(variables):
        import ray

        from lookalike.cluster.workers import RayWorkers

        was_connected = ray.is_initialized()
        if not was_connected:
            _start(address, Path(home))
        try:
            yield RayWorkers()
        finally:
            if not was_connected:
                ray.shutdown()


def _start(address: str, home: Path) -> None:
    """Connect to a cluster, or start a local cluster that makes no outside connection.

    Ray queries cloud metadata hosts unless its home folder has a bootstrap file and it is told that
    there is no TPU.
    """
    import ray

    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    own = LOCAL_OPTIONS if address == "local" else {}
    try:
        with _environment({"HOME": str(home), "USERPROFILE": str(home)} if own else {}):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise LookalikeError(f"Cannot reach a Ray cluster at {address}: {cause}") from error


@contextmanager
def _environment(changed: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in changed}
    os.environ.update(changed)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})
