"""A local Ray cluster, inside a network namespace that has only loopback."""

import importlib.util
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lookalike as ll
from lookalike import io
from lookalike.cluster import workers_at
from lookalike.data import streaming

ISOLATED = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


def can_isolate():
    return (
        shutil.which("unshare")
        and not subprocess.run([*ISOLATED, "true"], capture_output=True).returncode
    )


pytestmark = [
    pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="needs the ray extra"),
    pytest.mark.skipif(not can_isolate(), reason="needs a network namespace, from unshare and ip"),
]


def test_on_a_cluster_of_two(tmp_path):
    """Starting a cluster is slow, so one process runs all the checks below."""
    trace = tmp_path / "trace"
    tracer = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", "trace=connect", "-o", trace]
    command = [*ISOLATED, *(tracer if shutil.which("strace") else []), sys.executable, __file__]
    environment = os.environ | {"RAY_OVERRIDE_RESOURCES": '{"CPU": 2}'}
    result = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=400
    )
    assert result.returncode == 0, result.stderr[-5000:]
    if not shutil.which("strace"):
        pytest.skip("the cluster works, but checking that it stays on loopback needs strace")
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text()))
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def check_fitting():
    """A cluster only reads the rows, so the model is the one that a single process fits."""
    streaming.HELD_CELLS, streaming.FEWEST_HELD = 40_000, 1
    for number, part in enumerate(ll.example_table(12_000).iter_slices(4_000)):
        part.write_parquet(f"part{number}.parquet")
    alone, together = (
        ll.fit("part*.parquet", ll.Autoregressive(epochs=3), seed=0, ray=ray)
        for ray in (None, "local")
    )
    assert together.plan.model_dump() == alone.plan.model_dump()
    rows = ll.example_table(2_000, seed=1)
    assert np.allclose(together.log_prob(rows), alone.log_prob(rows))
    return together


def check_sampling(model):
    import psutil

    killed = []

    def kill_a_worker():
        while not killed:
            if list(Path().glob(".*.partial/part-*")):
                for process in psutil.Process().children(recursive=True):
                    with suppress(psutil.Error):
                        if not killed and "Map(do)" in " ".join(process.cmdline()):
                            process.send_signal(signal.SIGKILL)
                            killed.append(process.pid)
            time.sleep(0.005)

    threading.Thread(target=kill_a_worker, daemon=True).start()
    model.write_parts("parts", 400_000, seed=1, ray="local")
    assert killed
    assert io.read("parts").frame.equals(model.sample(400_000, seed=1))


def check_comparing():
    table, methods = ll.example_table(200), ["copula", "smote"]
    alone, together = (
        ll.compare(table, methods, seed=0, ray=ray).entries for ray in (None, "local")
    )
    assert [entry.report.metrics for entry in together] == [entry.report.metrics for entry in alone]
    with pytest.raises(ll.LookalikeError, match=r"^condensation: "):
        ll.compare(pl.DataFrame({"x": np.arange(90) % 7}), ll.Condensation(k=99), ray="local")


if __name__ == "__main__":
    with workers_at("local"):
        check_sampling(check_fitting())
        check_comparing()
