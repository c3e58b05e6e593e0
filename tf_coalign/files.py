"""Writes that a kill or a full disk cannot leave half done."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pooch
from numpy.typing import NDArray

STAGING_PREFIX = ".staging-"

Arrays = dict[str, NDArray[Any]]


@contextmanager
def staging(parent: Path) -> Iterator[Path]:
    """A hidden scratch folder inside `parent`, from which a rename into `parent` is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING_PREFIX, dir=parent) as folder:
        yield Path(folder)


def flush(path: Path) -> None:
    """Forces a file, or every file in a folder, to disk, so that a rename cannot outlive its content."""
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            with file.open("r+b") as stream:
                os.fsync(stream.fileno())


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields where to write a file or a new folder, which becomes `path` only if the block succeeds."""
    try:
        with staging(path.parent) as folder:
            draft = folder / path.name
            yield draft
            flush(draft)
            draft.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # as after a write to a full disk
            error.filename = str(path)
        raise


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with atomic(path) as draft:
        np.savez(draft, **arrays)


def read_arrays(path: Path) -> Arrays:
    """Reads an archive and checks its checksums. Damage raises any of a dozen unrelated types."""
    with path.open("rb") as stream:
        return dict(np.load(stream, allow_pickle=False))


def cache_folder() -> Path:
    """Where downloads and results that can be rebuilt are kept: `$TF_COALIGN_CACHE`, or the user's cache."""
    return Path(os.environ.get("TF_COALIGN_CACHE") or pooch.os_cache("tf_coalign"))
