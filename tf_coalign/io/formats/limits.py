"""Refuses a small file that would take vast memory, or that is nested without end."""

import re
import zipfile
from pathlib import Path

import numpy as np

from tf_coalign.errors import InputError

FREE_BYTES = 500_000_000  # Any file may unpack to this much,
MAX_GROWTH = 200  # and a larger one to this many times its own size.
MAX_NESTING = 100
STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def allowed_bytes(path: Path) -> int:
    return max(FREE_BYTES, MAX_GROWTH * path.stat().st_size)


def check_growth(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > allowed_bytes(path):
        raise InputError(
            f"{path}: its content would take over {FREE_BYTES:,} bytes and over {MAX_GROWTH} times the"
            " file's size, which is the limit. If the data really is that large, save it uncompressed."
        )


def check_archive(path: Path) -> None:
    """Checks the sizes that a zip archive states for its members, and that they are true."""
    with zipfile.ZipFile(path) as archive:
        check_growth(path, sum(member.file_size for member in archive.infolist()))
        if member := archive.testzip():
            raise InputError(f"{path}: the file is damaged, in its part {member!r}.")


def check_nesting(path: Path, depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"{path}: it is nested more than {MAX_NESTING} levels deep, which is the limit.")


def check_brackets(path: Path, text: bytes) -> None:
    """Checks the nesting of JSON or GML. Strings, which are slow to leave out, rarely hold many brackets."""
    if _depth(text) > MAX_NESTING:
        check_nesting(path, _depth(STRING.sub(b"", text)))


def _depth(text: bytes) -> int:
    brackets = np.frombuffer(text.translate(None, NOT_BRACKETS), np.uint8)
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0))
