"""An export's versions: the numbered subfolders of a base folder. TF Serving ignores any other name."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tf_coalign.errors import InputError
from tf_coalign.files import STAGING_PREFIX, flush, staging

ABANDONED_AFTER = 24 * 3600  # seconds; a younger draft may belong to an export that is still running
MODEL_FILE = "saved_model.pb"


def versions(folder: Path) -> list[Path]:
    """The versions in a base folder, the newest last."""
    numbered = [path for path in folder.glob("*") if path.name.isascii() and path.name.isdigit()]
    return sorted(numbered, key=lambda path: int(path.name))


def check_base(folder: Path) -> None:
    """Refuses a path that cannot hold versions."""
    if folder.is_file():
        raise InputError(f"{folder}: this is a file. Name a folder for the export's versions.")
    if (folder / MODEL_FILE).exists():
        raise InputError(
            f"{folder}: this is one version of a model. Name the folder that holds the versions."
        )


def add_version(folder: Path, write: Callable[[Path], None]) -> Path:
    """Lets `write` fill a hidden folder, and renames it to the next free number if that succeeds."""
    for leftover in folder.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError):
            if time.time() - leftover.stat().st_mtime > ABANDONED_AFTER:
                shutil.rmtree(leftover)
    with staging(folder) as scratch:
        draft = scratch / "draft"
        write(draft)
        flush(draft)
        while True:
            target = folder / str(max((int(path.name) for path in versions(folder)), default=0) + 1)
            try:
                return draft.rename(target)  # fails if another export has just taken this number
            except OSError:
                if not target.exists():
                    raise


def newest(path: Path) -> Path:
    """The version that `path` is, or else the newest one in it."""
    if (path / MODEL_FILE).is_file():
        return path
    if not (found := versions(path)):
        raise InputError(f"{path}: no export is there. Make one with `tf-coalign export RUN {path}`.")
    return found[-1]
