"""What a client must know about an export: its classes, its signatures and their inputs. No TensorFlow."""

import json
import keyword
import re
import unicodedata
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tf_coalign.errors import InputError, ServingError
from tf_coalign.io.schema import Schema
from tf_coalign.io.shapes.link_cells import LinkCells
from tf_coalign.io.tables import DEFAULT_RELATION
from tf_coalign.tasks import TASKS, Task

FORMAT = 2
FORMAT_1_TASK = "classification"  # its multi-label exports give the same outputs
EXTRAS = Path("assets.extra")
DESCRIPTION_FILE = EXTRAS / "tf_coalign.json"
KNOWN, NEW, SIMILAR, SIMILAR_TO_NEW, DESCRIBE = (
    "serving_default",
    "new_nodes",
    "similar",
    "similar_to_new",
    "describe",
)
ID = "id"
RESERVED = (*keyword.kwlist, ID, "self", "b64")  # REST reads {"b64": ...} as one encoded string

Arrays = dict[str, NDArray[Any]]  # inputs or outputs by name, with one row for each instance


@dataclass(frozen=True)
class Neighbours:
    """An input that lists a new node's neighbours.

    Attributes:
        ends: The ends of the relation, "source" or "target", at which the new node stands.
        link: If the input is the raw cell of a linked column, how that holds its values. The same input may
            then be among the columns too.
    """

    relation: str
    ends: tuple[str, ...]
    link: LinkCells | None = None

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        link = data.get("link")
        return cls(data["relation"], tuple(data["ends"]), link and LinkCells(**link))


@dataclass(frozen=True)
class Inputs:
    """The inputs of one type's new nodes, by name: the column or the neighbours that each one holds."""

    columns: dict[str, str]
    neighbours: dict[str, Neighbours]

    @classmethod
    def of(cls, schema: Schema, node_type: str) -> Self:
        taken = set(RESERVED)
        columns = {_free_name(column, taken): column for column in schema.nodes[node_type]}
        input_of = {column: name for name, column in columns.items()}
        own = [key.split(":") for key in schema.relations if node_type in key.split(":")[::2]]
        uses = Counter(name for _, name, _ in own)
        neighbours: dict[str, Neighbours] = {}
        for source, name, target in own:
            key, other = f"{source}:{name}:{target}", target if source == node_type else source
            name = ("neighbours" if name == DEFAULT_RELATION else name) + f"_{other}" * (uses[name] > 1)
            if source != target:
                ways = {name: ["source" if source == node_type else "target"]}
            elif schema.relations[key]:
                ways = {name: ["source"], f"{name}_reverse": ["target"]}
            else:
                ways = {name: ["source", "target"]}
            if source == node_type and (link := schema.links.get(key)):
                feature = schema.nodes[node_type].get(link.column)
                shared = feature is not None and feature.cells == "strings"
                raw = input_of[link.column] if shared else _free_name(link.column, taken)
                neighbours[raw] = Neighbours(key, tuple(ways.pop(name)), link)
            neighbours |= {_free_name(way, taken): Neighbours(key, tuple(ends)) for way, ends in ways.items()}
        return cls(columns, neighbours)


@dataclass(frozen=True)
class Description:
    """The schema of the training tables, the class names, each labelled type's inputs, and the task."""

    schema: Schema
    classes: tuple[str, ...]
    inputs: dict[str, Inputs]
    task: str

    @classmethod
    def of(cls, schema: Schema, task: Task) -> Self:
        return cls(
            schema, task.classes, {name: Inputs.of(schema, name) for name in schema.labelled}, task.name
        )

    def signature(self, name: str, node_type: str | None = None) -> str:
        """The first labelled type has the plain names. Those of another end in its name."""
        if node_type is not None and node_type not in self.inputs:
            raise InputError(f"The model answers for the types {list(self.inputs)}. Received: {node_type!r}.")
        return name if node_type in (None, self.schema.labelled[0]) else f"{name}_{node_type}"

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_json(cls, text: str | bytes, origin: str) -> Self:
        try:
            data = json.loads(text)
            if data["format"] > FORMAT:
                raise ServingError(
                    f"{origin}: the export has format {data['format']}, and this release reads {FORMAT}. "
                    "Upgrade tf-coalign."
                )
            inputs = {
                name: Inputs(
                    dict(own["columns"]),
                    {k: Neighbours.from_json(v) for k, v in own["neighbours"].items()},
                )
                for name, own in data["inputs"].items()
            }
            return cls(
                Schema.from_json(json.dumps(data["schema"])),
                tuple(data["classes"]),
                inputs,
                TASKS[data.get("task", FORMAT_1_TASK)].name,
            )
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ServingError(f"{origin}: the export's description is damaged: {error!r}") from error


def strings(values: Any) -> NDArray[Any]:
    return np.array([str(value) for value in values], object)


def _free_name(wanted: str, taken: set[str]) -> str:
    """A name that TensorFlow keeps as it is, and that is not yet taken in any letter case."""
    plain = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
    plain = re.sub(r"\W+", "_", plain).strip("_")
    name = stem = plain if plain[:1].isalpha() else f"input_{plain}".rstrip("_")
    number = 1
    while name in taken or name.lower() in taken:
        number += 1
        name = f"{stem}_{number}"
    taken.add(name.lower())
    return name
