"""Zip archives that hold one table."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import BinaryIO, cast
from zipfile import ZipFile, ZipInfo

from lookalike.errors import LookalikeError, listing

# An archive is refused if it exceeds both limits. A table seldom packs to less than a fiftieth.
MAX_RATIO = 200
MAX_BYTES_AT_ANY_RATIO = 100_000_000
_ENCRYPTED = 0x1


def only_table(path: Path, tables_among: Callable[[list[str]], list[str]]) -> ZipInfo:
    """Find the one file that `tables_among` accepts, and refuse it if it cannot be unpacked.

    Python unpacks no more than the size that an archive states, so that size can be trusted.
    """
    with ZipFile(path) as archive:
        files = (own.filename for own in archive.infolist() if not own.is_dir())
        names = tables_among([n for n in files if "__MACOSX" not in PurePosixPath(n).parts])
        if len(names) != 1:
            found = f"several tables: {listing(names)}" if names else "no table in a known format"
            raise LookalikeError(f"The archive holds {found}. Unpack it, and name what to read.")
        member = archive.getinfo(names[0])
    if member.flag_bits & _ENCRYPTED:
        raise LookalikeError("The archive has a password. Unpack it first.")
    if member.file_size > max(MAX_BYTES_AT_ANY_RATIO, MAX_RATIO * path.stat().st_size):
        raise LookalikeError(
            f"The archive unpacks to {member.file_size:,} bytes, over {MAX_RATIO} times its size, "
            "which is the limit. If you trust it, unpack it first."
        )
    return member


def opened(path: Path, member: ZipInfo) -> BinaryIO:
    """Open a file in an archive. Closing that file closes the archive."""
    with ZipFile(path) as archive:
        try:
            return cast(BinaryIO, archive.open(member))
        except NotImplementedError:  # Windows packs large files with Deflate64
            raise LookalikeError(
                "Python lacks this kind of compression. Unpack it first."
            ) from None
