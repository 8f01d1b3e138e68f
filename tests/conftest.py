import numpy as np
import polars as pl
import pytest
from hypothesis import settings

import lookalike as ll

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def people(rng):
    """Makes a table of two plain columns and any given ones."""

    def make(rows=1000, **columns):
        plain = {"age": rng.integers(18, 80, rows), "plan": rng.choice(["free", "pro"], rows)}
        return pl.DataFrame(plain | columns)

    return make


@pytest.fixture(scope="session")
def hasty():
    """Settings for tests of what holds however little the network has learned."""
    return ll.Autoregressive(width=8, epochs=0.2)


@pytest.fixture
def synthesise(hasty):
    def run(table, rows=3000, method=hasty, **options):
        return ll.fit(table, method, seed=0, **options).sample(rows, seed=0)

    return run


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file, and gives its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
