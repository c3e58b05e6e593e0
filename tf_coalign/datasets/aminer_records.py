"""Streams the lines and the tagged records of AMiner's text files, counting what it has to repair."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tf_coalign.errors import InputError

Record = dict[str, str]  # by tag, without the "#". References ("%") are joined with spaces.

_FIELD = re.compile(r"#(index|[*@%!a-z])\s*(.*)")
_OPENING_TAGS = ("index", "*")  # one of these comes first in either format


class Repairs:
    """Counts each kind of repair, and remembers where it was first needed."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def add(self, repair: str, path: Path, line: int) -> None:
        if not self._counts[repair]:
            self._first[repair] = f" (first at {path.name}, line {line})"
        self.count(repair, 1)

    def count(self, repair: str, times: int) -> None:
        self._counts[repair] += times

    def notes(self) -> list[str]:
        return [
            f"{repair}: {count:,}{self._first.get(repair, '')}."
            for repair, count in self._counts.items()
            if count
        ]


def read_lines(path: Path, repairs: Repairs) -> Iterator[tuple[int, str]]:
    """Yields numbered, stripped lines of UTF-8 or UTF-16, with any line ending."""
    try:
        with path.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))  # right for any text that starts with a BOM or ASCII
        with path.open(encoding=encoding, errors="replace") as stream:
            for number, line in enumerate(stream, 1):
                if "\N{REPLACEMENT CHARACTER}" in line or "\0" in line:
                    repairs.add("Lines with damaged bytes, which were replaced", path, number)
                    line = line.replace("\0", "\N{REPLACEMENT CHARACTER}")
                yield number, line.strip()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error


def wrong_format(path: Path, expected: str) -> InputError:
    """The error for a file in which nothing could be used. It quotes the first line."""
    for number, line in read_lines(path, Repairs()):
        if line:
            return InputError(
                f"{path}, line {number}: expected {expected}, but the file starts {line[:40]!r}."
            )
    return InputError(f"{path}: expected {expected}, but the file is empty.")


def read_records(path: Path, repairs: Repairs, *, kind: str, tag: str) -> Iterator[tuple[int, Record]]:
    """Yields each record that has an id, with its first line. One must have `tag`, the mark of `kind`."""
    recognised = False
    for line, record in _blocks(path, repairs):
        if record.get("index"):
            recognised = recognised or tag in record
            yield line, record
        else:
            repairs.add("Records without an id, skipped", path, line)
    if not recognised:
        raise wrong_format(path, f"AMiner {kind} records with '#index' and '#{tag}' lines")


def _blocks(path: Path, repairs: Repairs) -> Iterator[tuple[int, Record]]:
    start = 0
    record: Record = {}
    for number, line in read_lines(path, repairs):
        field = _FIELD.match(line)
        if line and not field:
            repairs.add("Lines without a tag, skipped", path, number)
            continue
        # A record ends at a blank line or, if that was lost, where the next one opens.
        if record and (not field or (field[1] in _OPENING_TAGS and field[1] in record)):
            yield start, record
            record = {}
        if field:
            tag, value = field.groups()
            if not record:
                start = number
            if tag not in record:
                record[tag] = value
            elif tag == "%":
                record[tag] += " " + value
    if record:
        yield start, record


def read_pairs(path: Path, repairs: Repairs, *, pattern: str, expected: str) -> Iterator[tuple[str, str]]:
    """Yields the two ids that `pattern` captures in each line."""
    recognised, match = False, re.compile(pattern).fullmatch
    for number, line in read_lines(path, repairs):
        if pair := match(line):
            recognised = True
            yield pair[1], pair[2]
        elif line:
            repairs.add("Lines that are not a link, skipped", path, number)
    if not recognised:
        raise wrong_format(path, expected)
