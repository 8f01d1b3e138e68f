import os
import uuid
import zlib

import numpy as np
import polars as pl
import pytest
import sqlalchemy
from hypothesis import settings
from numpy.random import default_rng

import lookalike as ll
from lookalike.io.database import Database

SERVERS = {"postgresql": "LOOKALIKE_TEST_POSTGRES", "mysql": "LOOKALIKE_TEST_MARIADB"}

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    """Where a test gives no seed, its name stands in for the system's entropy."""
    entropy = np.random.SeedSequence(zlib.crc32(item.nodeid.encode()))
    np.random.default_rng = lambda seed=None: default_rng(
        entropy.spawn(1)[0] if seed is None else seed
    )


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


@pytest.fixture(scope="session")
def normals():
    """Makes six normals that all correlate by 0.7: four numbers, three levels, and a target."""

    def make(seed, rows=1000):
        rng = np.random.default_rng(seed)
        x = 0.7**0.5 * rng.normal(size=rows) + 0.3**0.5 * rng.normal(size=(6, rows))
        level = np.array(["low", "mid", "high"])[np.digitize(x[4], [-0.5, 0.5])]
        numbers = dict(zip("abcd", x[:4].round(6), strict=True))
        return pl.DataFrame(numbers | {"level": level, "y": np.where(x[5] > 0, "yes", "no")})

    return make


@pytest.fixture(scope="session")
def shuffled():
    """Makes a table with each column permuted by itself."""

    def make(table):
        rng = np.random.default_rng(0)
        return pl.DataFrame([column[rng.permutation(len(column))] for column in table])

    return make


@pytest.fixture
def database(tmp_path):
    """Makes a database from a script."""
    made = []

    def make(engine, script):
        name = f"t{uuid.uuid4().hex}"
        url = str(tmp_path / f"{name}.{engine}")
        if variable := SERVERS.get(engine):
            if variable not in os.environ:
                pytest.skip(f"needs a server: set {variable} to its URL")
            server = sqlalchemy.create_engine(
                Database.named(os.environ[variable]).url, isolation_level="AUTOCOMMIT"
            )
            with server.connect() as link:
                link.exec_driver_sql(f"CREATE DATABASE {name}")
            made.append((server, name))
            url = f"{os.environ[variable].rpartition('/')[0]}/{name}"
        with Database.named(url).transaction(writes=True) as link:
            for statement in script.split(";\n"):
                link.exec_driver_sql(statement, execution_options={"no_parameters": True})
        return url

    yield make
    for server, name in made:
        with server.connect() as link:
            link.exec_driver_sql(f"DROP DATABASE {name}")
        server.dispose()
