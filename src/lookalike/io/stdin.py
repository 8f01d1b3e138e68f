"""A table that arrives on standard input, which can be read only once and has no suffix."""

import re
import sys
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from lookalike.errors import LookalikeError

STDIN = Path("-")
_BOM = rb"(\xef\xbb\xbf)?"
SIGNATURES = {
    ".parquet": rb"PAR1[\x00-\x1f]",
    ".feather": rb"ARROW1\x00|\xff{4}",
    ".sav": rb"\$FL[23]",
    ".dta": rb"<stata_dta>",
    ".xpt": rb"HEADER RECORD\*{7}",
    ".json": _BOM + rb"\s*\[\s*\{",
    ".jsonl": _BOM + rb'\s*\{\s*"',
}


def contents() -> bytes:
    """Return all the bytes of standard input, however often a job asks for them."""
    if sys.stdin is None or sys.stdin.isatty():
        raise LookalikeError("No table is piped in. Pipe one, or name a file in place of -.")
    return _read_once(sys.stdin.buffer)


@lru_cache(maxsize=1)
def _read_once(stream: BinaryIO) -> bytes:
    return stream.read()


def suffix() -> str:
    """Return the suffix of the format that the first bytes show, which is otherwise CSV."""
    return next((own for own, start in SIGNATURES.items() if re.match(start, contents())), ".csv")


def redirected_file() -> Path | None:
    """Return the file behind `< FILE`, where the system names it, so that it is not overwritten."""
    path = Path("/dev/stdin")
    return path.resolve() if path.is_file() else None
