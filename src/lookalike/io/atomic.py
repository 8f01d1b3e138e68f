"""Writing a file or a folder whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lookalike.errors import LookalikeError
from lookalike.io.fingerprints import Input, is_among


def check_writable(path: Path, inputs: Iterable[Input] = ()) -> None:
    """Refuse, before any work is done, an output that is an input or cannot be written."""
    if path.exists():
        if not path.is_file():
            raise LookalikeError(f"{path} is not a regular file. Name a file to write.")
        if is_among(path, inputs):
            raise LookalikeError(f"{path} is an input, and is never overwritten. Use another name.")
    folder = path.resolve().parent
    if not folder.is_dir():
        raise LookalikeError(f"Cannot write {path}: there is no folder {path.parent}. Create it.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise LookalikeError(f"Cannot write {path}: permission denied. Choose another place.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    check_writable(path)
    target = path.resolve()
    scratch = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        try:
            scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666)
            yield scratch
            scratch.replace(target)
        finally:
            for leftover in scratch.parent.glob(f"{scratch.name}*"):  # SQLite's journal too
                leftover.unlink()
    except OSError as error:
        raise LookalikeError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` only if the block finishes."""
    is_taken = path.exists() and (path.is_file() or any(path.iterdir()))
    if path.suffix or path.name == "-" or is_taken:
        raise LookalikeError(f"{path} must be a folder that is new or empty, without a suffix.")
    scratch = path.resolve().with_name(f".{secrets.token_hex(8)}.partial")
    try:
        scratch.mkdir()
        yield scratch
        for file in scratch.glob(".*.partial"):  # left behind by workers that died
            file.unlink()
        scratch.replace(path.resolve())
    except OSError as error:
        raise LookalikeError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
