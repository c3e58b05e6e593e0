"""What a caller wants from a source, which every reader of a format receives."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from tf_coalign.errors import InputError
from tf_coalign.io.raw_table import listing, plain

PART_MARK = "#"
# The usual names of a sheet, an array or a JSON key that holds each kind of table.
PART_NAMES = {
    "nodes": ("nodes", "vertices", "node_features", "node_feat", "features", "feat", "x"),
    "edges": ("edges", "links", "relationships", "edge_index", "adjacency", "adj"),
    "labels": ("labels", "node_labels", "node_label", "label", "y"),
}


@dataclass(frozen=True)
class Request:
    """The arguments of `open_table`, and the `part` that followed `#` in the path."""

    edges: bool = False
    labels: bool = False
    encoding: str | None = None
    header: bool | None = None
    expected: Collection[str] = ()
    part: str | None = None

    def is_header(self, cells: Iterable[str]) -> bool:
        """Whether the cells hold all the expected names."""
        if not self.expected or self.header is False:
            return False
        # Tidying a name is slow, and a wide table has thousands of numbers in a row.
        words = (cell for cell in set(cells) if cell.strip("0123456789.- ") or cell.strip() in self.expected)
        return set(map(plain, self.expected)) <= set(map(plain, words))

    def choose_part(self, file: str, parts: Collection[str], likely: Collection[str] = ()) -> str:
        """The part that was asked for, or the one with a usual name, or the only one that is `likely`."""
        role = "edges" if self.edges else "labels" if self.labels else "nodes"
        by_name = {plain(part): part for part in parts}
        for name in [self.part] if self.part else PART_NAMES[role]:
            if plain(name) in by_name:
                return name if name in parts else by_name[plain(name)]
        if not parts:
            raise InputError(f"{file}: the file is empty.")
        if not self.part and len(likely or parts) == 1:
            return next(iter(likely or parts))
        raise InputError(
            f"{file}: it has the parts {listing(parts)}. Name the one with the {role}: {file}{PART_MARK}NAME."
        )
