"""Finds public data files in `$TF_COALIGN_DATA`, or downloads them, and checks them by hash."""

import csv
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import pooch

from tf_coalign.arrays import writable_folder
from tf_coalign.errors import InputError
from tf_coalign.files import cache_folder


class Source(NamedTuple):
    """A file's place within the data folder, its SHA-256 and its download address."""

    path: str
    sha256: str
    address: str


def read_sources(path: Path) -> dict[str, Source]:
    """Reads a tab-separated registry whose columns are the fields of `Source`."""
    rows = csv.DictReader(path.read_text(encoding="utf-8").splitlines(), delimiter="\t")
    return {row["path"]: Source(**row) for row in rows}


SOURCES = read_sources(Path(__file__).with_name("sources.tsv"))


def fetch(source: Source) -> Path:
    """A copy of the file that has the right hash. `$TF_COALIGN_DATA` is only ever read."""
    folder = os.environ.get("TF_COALIGN_DATA")
    if folder and (local := Path(folder) / source.path).exists():
        return _checked(local, source)
    cached = cache_folder() / "data" / source.path
    with suppress(InputError):
        return _checked(cached, source)
    try:
        target = writable_folder(cached.parent)
        return Path(pooch.retrieve(source.address, source.sha256, fname=cached.name, path=target))
    except OSError as error:
        cause = f"its download from {source.address} failed: {error}"
    except ValueError:
        cause = f"the download from {source.address} is damaged: its SHA-256 is not {source.sha256}"
    raise InputError(
        f"{source.path}: not found in $TF_COALIGN_DATA ({folder or 'not set'}), and {cause}. "
        "Try again, or put a copy at that path under $TF_COALIGN_DATA."
    )


def _checked(path: Path, source: Source) -> Path:
    try:
        found = pooch.file_hash(str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    if found != source.sha256:
        raise InputError(
            f"{path}: damaged: its SHA-256 is {found}, not {source.sha256}. "
            "Replace it, or delete it to have it downloaded."
        )
    return path
