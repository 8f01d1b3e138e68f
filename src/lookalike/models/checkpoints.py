"""The folder of checkpoints from which an interrupted fit resumes."""

import hashlib
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import safetensors.numpy

from lookalike.errors import LookalikeError

INTERVAL = 30  # seconds
OWN_FILE = r"(\d+)-[0-9a-f]{24}\.(state|partial)"


@dataclass(frozen=True)
class Checkpoints:
    """A folder with one file for each network, named by a hash of its training's inputs.

    Only the same fit of the same rows therefore finds a checkpoint again.
    """

    folder: Path
    about: str  # the method's settings
    seed: int | None = None
    started: float = field(default_factory=time.time)

    @classmethod
    def at(cls, folder: Path, about: str) -> Self:
        """Open a folder, and take the seed of the last fit that was interrupted there."""
        if folder.is_file() or not folder.resolve().parent.is_dir():
            raise LookalikeError(f"Cannot keep checkpoints in {folder}. Name a folder.")
        files = sorted(cls(folder, about)._files(), key=lambda file: file.stat().st_mtime)
        return cls(folder, about, int(files[-1].name.partition("-")[0]) if files else None)

    def file(self, *inputs: bytes) -> Path:
        """Return the path of the checkpoint for a network that is trained on these inputs."""
        digest = hashlib.sha256(b"\0".join([self.about.encode(), *inputs])).hexdigest()
        return self.folder / f"{self.seed}-{digest[:24]}.state"

    def is_due(self, since: float) -> bool:
        """Whether enough time has passed since a moment on the clock of `time.time`."""
        return time.time() - since >= INTERVAL

    def load(self, file: Path) -> dict[str, np.ndarray]:
        """Read a checkpoint. The result is empty if the file is absent or damaged."""
        with suppress(OSError, safetensors.SafetensorError):
            return safetensors.numpy.load(file.read_bytes())
        return {}

    def save(self, file: Path, state: Mapping[str, np.ndarray]) -> None:
        """Write a checkpoint atomically."""
        try:
            self.folder.mkdir(exist_ok=True)
            file.with_suffix(".partial").write_bytes(safetensors.numpy.save(dict(state)))
            file.with_suffix(".partial").replace(file)
        except OSError as error:
            raise LookalikeError(f"Cannot write {file}: {error.strerror}.") from error

    def clear(self) -> None:
        """Remove every checkpoint, and the folder if it holds nothing else."""
        for file in self._files():
            file.unlink()
        with suppress(OSError):
            self.folder.rmdir()

    def _files(self) -> list[Path]:
        return [file for file in self.folder.glob("*") if re.fullmatch(OWN_FILE, file.name)]
