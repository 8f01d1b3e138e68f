"""Recognise the source of a model without storing its path or its rows.

A fingerprint is a digest of a source's location, or of the identity of its file or database schema.
A model file stores the fingerprints of its sources, and an output that matches one is refused.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

WILDCARD = r"[*?[]"


@dataclass(frozen=True)
class Fingerprint:
    """A digest by which a file or a database is recognised."""

    digest: str

    @classmethod
    def of(cls, facts: object) -> Self:
        """The SHA-256 digest of some facts as text."""
        return cls(hashlib.sha256(str(facts).encode(errors="backslashreplace")).hexdigest())


Place = str | os.PathLike[str]
Input = Place | Fingerprint | None  # what a job reads, and so never writes to


@cache
def stretched(address: str) -> Fingerprint:
    """Hash with scrypt, since a path or a server's address can be guessed like a password."""
    key = hashlib.scrypt(os.fsencode(address), salt=b"lookalike", n=2**13, r=8, p=1, dklen=32)
    return Fingerprint(key.hex())


def of_location(folder: Path, name: str) -> Fingerprint:
    """The fingerprint of a name in a folder. It ignores letter case, as many file systems do."""
    return Fingerprint.of([stretched(str(folder.resolve()).casefold()).digest, name.casefold()])


def of_pattern(pattern: Path, suffix: str) -> Fingerprint:
    """One fingerprint for all the files with a suffix that a folder or a glob may hold.

    It does not depend on which files there are, since their names can be values, as in
    `ward=Oncology/part-0.parquet`. Only the part of a glob before its first wildcard counts.
    """
    if pattern.is_dir():
        return of_location(pattern, f"**/*{suffix}")
    folder = next(
        parent
        for parent in pattern.parents
        if not re.search(WILDCARD, str(parent).removeprefix(parent.anchor))
    )
    start = re.split(WILDCARD, pattern.name)[0]
    is_flat = folder == pattern.parent and pattern.name != "**"
    return of_location(folder, f"{start}*{suffix}" if is_flat else f"**/*{suffix}")


def digests_of(inputs: Iterable[Input]) -> list[str]:
    """List the digests that a model file stores: the inputs' fingerprints, and their inodes'."""
    inputs = list(inputs)
    found = {own for own in inputs if isinstance(own, Fingerprint)}
    return sorted(own.digest for own in found.union(map(_of_inode, _existing(inputs))))


def is_among(path: Path, inputs: Iterable[Input]) -> bool:
    """Whether a file or a folder exists and is one of the inputs, under whatever name."""
    inputs = list(inputs)
    return path.exists() and (
        any(_is_same(path, own) for own in _existing(inputs))
        or not set(inputs).isdisjoint(_matching(path))
    )


def _is_same(path: Path, other: Path) -> bool:
    """Compare inodes, or else paths: some network drives on Windows give every file the inode 0."""
    return path.samefile(other) if path.stat().st_ino else path.resolve() == other.resolve()


def _existing(inputs: Iterable[Input]) -> Iterator[Path]:
    paths = (Path(own) for own in inputs if own and not isinstance(own, Fingerprint))
    return filter(Path.exists, paths)


def _matching(path: Path) -> Iterator[Fingerprint]:
    """Every fingerprint that a model may have kept of this file."""
    yield _of_inode(path)
    yield Fingerprint.of(path.resolve())  # how `Layout.origin` identifies a SQLite file
    for file in {path.resolve(), path.parent.resolve() / path.name}:  # these differ for a link
        yield of_location(file.parent, file.name)
        for length in range(len(file.name)):
            yield of_location(file.parent, f"{file.name[:length]}*{file.suffix}")
        for folder in file.parents:
            yield of_location(folder, f"**/*{file.suffix}")


def _of_inode(path: Path) -> Fingerprint:
    """Fingerprint a file so that it is recognised if moved. The mtime guards against reuse."""
    status = path.stat()
    return Fingerprint.of([status.st_ino, status.st_mtime_ns])
