"""Writing a file or a folder whole or not at all."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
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
    if sys.platform == "win32" and path.exists():
        try:  # Windows cannot replace a file that Excel has open, and only opening it tells
            path.open("r+b").close()
        except OSError as error:
            raise LookalikeError(f"Cannot write {path}: it is in use. Close it.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only if the block finishes."""
    check_writable(path)
    target = path.resolve()
    with _scratch_for(path) as scratch:
        scratch.touch(mode=target.stat().st_mode if target.exists() else 0o666)
        yield scratch
        scratch.replace(target)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `path` only if the block finishes."""
    is_taken = path.exists() and (path.is_file() or any(path.iterdir()))
    if path.suffix or path.name == "-" or is_taken:
        raise LookalikeError(f"{path} must be a folder that is new or empty, without a suffix.")
    target = path.resolve()
    with _scratch_for(path) as scratch:
        scratch.mkdir()
        yield scratch
        for file in scratch.glob(".*.partial"):  # left behind by workers that died
            file.unlink()
        if target.is_dir():  # Windows does not rename onto a folder, even an empty one
            target.rmdir()
        scratch.replace(target)


@contextmanager
def _scratch_for(path: Path) -> Iterator[Path]:
    """Yield an unused hidden name beside `path`, and remove what is left under it afterwards.

    An error in the block names `path`, since the user knows nothing of the hidden name.
    """
    scratch = path.resolve().with_name(f".{secrets.token_hex(8)}.partial")
    try:
        yield scratch
    except OSError as error:
        cause = str(error.strerror or error).replace(str(scratch), str(path))
        raise LookalikeError(f"Cannot write {path}: {cause}.") from error
    except LookalikeError as error:
        raise LookalikeError(str(error).replace(str(scratch), str(path))) from error.__cause__
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        for leftover in scratch.parent.glob(f"{scratch.name}*"):  # SQLite's journal too
            with suppress(OSError):  # Windows does not delete a file that a virus scanner has open
                leftover.unlink()
