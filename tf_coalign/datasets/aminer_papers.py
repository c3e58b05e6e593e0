"""AMiner's paper records, labelled by their file or by their venue."""

import csv
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tf_coalign.datasets.aminer_records import Repairs, read_lines, read_records
from tf_coalign.errors import InputError

Venues = Mapping[str, str] | str | os.PathLike[str]


class Paper(NamedTuple):
    """What is kept of a record. The venue is not: it gives the label away."""

    label: str
    title: str
    abstract: str
    authors: str
    references: str


def read_papers(files: Sequence[Path], venues: Venues | None, repairs: Repairs) -> dict[str, Paper]:
    """Papers by id, labelled by their file's name or else by `venues`, which leaves other venues out."""
    labels = None if venues is None else _venue_labels(venues, repairs)
    papers: dict[str, Paper] = {}
    matched = set()
    for path in files:
        for line, record in read_records(path, repairs, kind="paper", tag="*"):
            label = path.stem
            if labels is not None:
                venue = _folded(record.get("c", ""))
                if venue not in labels:
                    repairs.add("Papers of other venues or none, left out", path, line)
                    continue
                label = labels[venue]
                matched.add(venue)
            if earlier := papers.get(record["index"]):
                which = "Repeated papers" if earlier.label == label else "Papers repeated under another label"
                repairs.add(f"{which}, of which the first was kept", path, line)
                continue
            if not record.get("*"):
                repairs.add("Papers without a title", path, line)
            papers[record["index"]] = Paper(label, *(record.get(tag, "") for tag in "*!@%"))
    if not papers:
        raise InputError(f"{files[0].parent}: no paper's '#c' line is a venue in `venues`. Give whole names.")
    if labels is not None:
        repairs.count("Venues that match no paper", len(labels) - len(matched))
    return papers


def _folded(venue: str) -> str:
    return " ".join(venue.casefold().split())


def _venue_labels(venues: Venues, repairs: Repairs) -> dict[str, str]:
    rows: Iterable[tuple[str, list[str]]]
    if isinstance(venues, Mapping):
        rows = ((f"venues[{venue!r}]", [str(venue), str(label)]) for venue, label in venues.items())
    else:
        rows = _venue_rows(Path(venues), repairs)
    labels: dict[str, str] = {}
    for place, row in rows:
        if len(row) != 2 or not all(cell.strip() for cell in row):
            raise InputError(
                f"{place}: expected a venue and its label. In a file, put a tab or a comma between them,"
                " and quotes around a name that holds a comma."
            )
        venue, label = _folded(row[0]), row[1].strip()
        if (venue, label.casefold()) != ("venue", "label") and labels.setdefault(venue, label) != label:
            raise InputError(f"{place}: the venue {row[0]!r} already has the label {labels[venue]!r}.")
    return labels


def _venue_rows(path: Path, repairs: Repairs) -> Iterable[tuple[str, list[str]]]:
    for number, line in read_lines(path, repairs):
        place = f"{path}, line {number}"
        try:
            if line:
                yield place, next(csv.reader([line], delimiter="\t" if "\t" in line else ","))
        except csv.Error as error:
            raise InputError(f"{place}: {error}.") from error
