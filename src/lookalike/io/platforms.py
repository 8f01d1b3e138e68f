"""What Windows needs of the names of files. The functions take the system, so any can test them."""

import re
import sys
from pathlib import PurePath, PurePosixPath

FORBIDDEN_ON_WINDOWS = r'[<>:"\\|?*\x00-\x1f]'
DEVICES_ON_WINDOWS = r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?= *(\.|$))"


def file_stem(table: str, platform: str = sys.platform) -> str:
    """Turn a table's name into the name of a file that lies in the chosen folder.

    >>> file_stem("../a:b", "linux"), file_stem("../a:b", "win32"), file_stem("Aux", "win32")
    ('a:b', 'a_b', 'Aux_')
    """
    stem = PurePosixPath(table).name
    if platform != "win32":
        return stem
    return re.sub(DEVICES_ON_WINDOWS, r"\1_", re.sub(FORBIDDEN_ON_WINDOWS, "_", stem))


def sqlite_uri(path: PurePath) -> str:
    """Return the URI of an absolute path. SQLite needs a network share's host inside the path.

    >>> from pathlib import PureWindowsPath
    >>> [sqlite_uri(PureWindowsPath(path)) for path in ("C:/a b.db", "//host/share/a.db")]
    ['file:///C:/a%20b.db', 'file:////host/share/a.db']
    """
    return re.sub("^file://(?!/)", "file:////", path.as_uri())
