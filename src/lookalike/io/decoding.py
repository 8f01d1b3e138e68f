"""The encoding of a text file: UTF-8, the one that the user names, or chardet's guess."""

import codecs
import os
import warnings
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lookalike.errors import LookalikeError, Notice
from lookalike.io.database import Database


@dataclass(frozen=True)
class EncodedPath:
    """The path of a file, a folder or a glob, with the encoding that the user named for it."""

    path: str
    encoding: str

    def __fspath__(self) -> str:
        return self.path

    __str__ = __fspath__


def encoded(data: object, encoding: str | None) -> object:
    """Attach an encoding to a path, or to each path in a dict. Frames and databases need none."""
    if encoding is None:
        return data
    try:
        b"a".decode(encoding, "ignore")
    except (LookupError, TypeError, ValueError):
        raise LookalikeError(
            f"There is no encoding {encoding!r}. Name one such as cp1252, cp1250 or shift_jis."
        ) from None
    if isinstance(data, Mapping):
        return {name: encoded(table, encoding) for name, table in data.items()}
    is_path = isinstance(data, str | os.PathLike) and not Database.named(data)
    return EncodedPath(str(data), encoding) if is_path else data


def named_encoding(data: object) -> str | None:
    """Return the encoding that `encoded` attached to a path, if any."""
    return data.encoding if isinstance(data, EncodedPath) else None


def encoding_of(raw: bytes, named: str | None, path: Path) -> str:
    """Return Python's name for the encoding of a file's bytes, with a notice if it is a guess.

    Valid UTF-8 is read as UTF-8 even if another encoding is named. Other text is almost never
    valid UTF-8 by chance, and a job often reads an old export beside a file of UTF-8.
    """
    if b"\0" not in raw and not (named and raw.isascii()):  # UTF-16 has zeros
        with suppress(UnicodeDecodeError):
            raw.decode()
            return "utf-8-sig" if raw.startswith(codecs.BOM_UTF8) else "utf-8"
    if named:
        return codecs.lookup(named).name
    import chardet

    guess = chardet.detect(raw, max_bytes=len(raw), prefer_superset=True)["encoding"]
    if guess is None:
        raise LookalikeError("This is not text in a known encoding. Name one with --encoding.")
    encoding = codecs.lookup(guess).name
    announce(encoding, path)
    return encoding


def announce(encoding: str, path: Path) -> None:
    """Say which encoding was taken for a file that is not UTF-8."""
    advice = "If its letters come out wrong, name its encoding with --encoding."
    warnings.warn(f"{path} is not UTF-8, and was read as {encoding}. {advice}", Notice, 2)
