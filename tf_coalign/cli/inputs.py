"""The options that say which graph to read, shared by the commands that train."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import kind_spellings

if TYPE_CHECKING:
    from tf_coalign.io.tables import Tables

Many = list[str] | None
Nodes = Annotated[Many, Option(metavar="[TYPE=]FILE", help="A table of nodes. Repeat it for each type.")]
Edges = Annotated[
    Many, Option(metavar="[SRC:REL:DST=]FILE", help="A table of edges. Repeat it for each relation.")
]
Encoding = Annotated[str | None, Option(help="For files that are not UTF-8, UTF-16 or Windows-1252.")]
DropUnknown = Annotated[bool, Option("--drop-unknown-edges", help="Drop edges to nodes that are not listed.")]


def pairs(values: Sequence[str] | None, flag: str) -> dict[str, str]:
    """`NAME=VALUE` arguments."""
    found = {}
    for text in values or ():
        name, sign, value = text.partition("=")
        if not sign or name in found:
            raise InputError(f"{flag} takes NAME=VALUE, with each name once. Received: {text!r}.")
        found[name] = value
    return found


def sources(values: Sequence[str] | None, flag: str) -> Any:
    """One file, or files by name. A file may have `=` in its path."""
    if not values:
        return None
    if len(values) == 1 and ("=" not in values[0] or Path(values[0]).exists()):
        return values[0]
    return pairs(values, flag)


def numbers(text: str, kind: Callable[[str], Any], flag: str) -> tuple[Any, ...]:
    try:
        return tuple(kind(part) for part in text.split(","))
    except ValueError:
        raise InputError(f"{flag} takes numbers separated by commas. Received: {text!r}.") from None


def _column(help_text: str) -> Any:
    return Option(metavar="[TYPE.]COLUMN", help=help_text)


@dataclass(frozen=True, kw_only=True)
class Input:
    """The options that say which graph to read. Most go to `read_tables` as they are."""

    nodes: Nodes = None
    edges: Edges = None
    label: Annotated[Many, _column("The column to predict.")] = None
    labels: Annotated[
        str | None, Option(metavar="FILE", help="A table of labels by id, or one column in row order.")
    ] = None
    link: Annotated[
        Many, Option(metavar="COLUMN[,COLUMN][=TYPE]", help="Make nodes of its values, linked to their rows.")
    ] = None
    task: Annotated[
        str | None, Option(help="classification, multilabel or regression. By default inferred.")
    ] = None
    unlabelled: Annotated[Many, Option(metavar="VALUE", help="A label cell that means no label.")] = None
    keep_class: Annotated[
        Many,
        Option(metavar="VALUE", help="A label cell that looks like no label, such as NA, but is a class."),
    ] = None
    label_separator: Annotated[
        str | None, Option(help="Between the labels in one cell. By default inferred.")
    ] = None
    dataset: Annotated[
        str | None,
        Option(help="In place of files: cora, citeseer, pubmed, dblp, aminer, or a folder of AMiner files."),
    ] = None
    venues: Annotated[
        Path | None, Option(help="For AMiner's four-file dump: a table from venue to label.")
    ] = None
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="For the split, the weights and dropout.")] = 0
    split_column: Annotated[Many, _column("A column of train, val, test or nothing.")] = None
    splits: Annotated[
        Path | None, Option(metavar="FOLDER", help="Files of ids called train, val or valid, and test.")
    ] = None
    time_column: Annotated[Many, _column("Train on the earliest nodes and test on the latest.")] = None
    fractions: Annotated[str | None, Option(metavar="TRAIN,VAL,TEST", help="Shares of a drawn split.")] = None
    kind: Annotated[Many, Option(metavar="COLUMN=KIND", help=f"One of: {', '.join(kind_spellings())}.")] = (
        None
    )
    drop: Annotated[Many, _column("A column of nodes or edges not to learn from.")] = None
    id_column: Annotated[Many, _column('By default `id`, or the first. "" numbers the rows.')] = None
    type_column: Annotated[str | None, Option(metavar="COLUMN", help="Gives each node's type.")] = None
    source_column: Annotated[str | None, Option(metavar="COLUMN", help="By default `source`.")] = None
    target_column: Annotated[str | None, Option(metavar="COLUMN", help="By default `target`.")] = None
    weight_column: Annotated[
        Many, Option(metavar="[RELATION.]COLUMN", help="By default `weight`, if there is one.")
    ] = None
    relation_column: Annotated[
        str | None,
        Option(metavar="COLUMN", help="Gives each edge's relation. By default relation, predicate or :TYPE."),
    ] = None
    directed: Annotated[bool, Option("--directed", help="Learn each direction apart, in every relation.")] = (
        False
    )
    directed_relation: Annotated[Many, Option(metavar="NAME", help="The same, in this relation.")] = None
    no_header: Annotated[bool, Option("--no-header", help="The files start with data.")] = False
    encoding: Encoding = None
    drop_unknown_edges: DropUnknown = False

    @property
    def paths(self) -> list[str]:
        """Every file and folder that the options name."""
        tables = [*(self.nodes or ()), *(self.edges or ())]
        files = [text if Path(text).exists() else text.partition("=")[2] or text for text in tables]
        return files + [str(path) for path in (self.labels, self.splits, self.venues) if path]

    def __call__(self, *, needs_label: bool = True) -> Tables:
        """Reads the tables that the options describe."""
        given = {name: value for name, value in asdict(self).items() if value != getattr(Input, name)}
        for name in ("dataset", "venues", "seed"):
            given.pop(name, None)
        if self.dataset is None:
            return self._read_files(given, needs_label)
        if given:
            raise InputError(
                "--dataset brings its own nodes, edges, labels and split. Leave out the options for files."
            )
        from tf_coalign.datasets import NAMES, load_named, read_aminer

        if self.dataset not in NAMES and Path(self.dataset).is_dir():
            return read_aminer(self.dataset, venues=self.venues, seed=self.seed)
        if self.venues:
            raise InputError("--venues goes with a folder of AMiner files: --dataset FOLDER.")
        return load_named(self.dataset.lower(), seed=self.seed)

    def _read_files(self, given: dict[str, Any], needs_label: bool) -> Tables:
        if not (self.nodes or self.edges) or (needs_label and not (self.label or self.labels)):
            raise InputError(
                "Say what to train on: --nodes FILE with --label COLUMN, --edges FILE with --labels FILE,"
                " or --dataset NAME."
            )
        from tf_coalign.io.read import read_tables

        # These options have another form, or another name, in Python.
        given["nodes"], given["edges"] = sources(self.nodes, "--nodes"), sources(self.edges, "--edges")
        given["kinds"] = pairs(given.pop("kind", None), "--kind")
        given["header"] = False if given.pop("no_header", False) else None
        relations = given.pop("directed_relation", ())
        given["directed"] = self.directed or relations
        if self.fractions:
            given["fractions"] = numbers(self.fractions, float, "--fractions")
        if self.label:
            given["label"] = list(dict.fromkeys(self.label))
        return read_tables(seed=self.seed, needs_label=needs_label, **given)


def reads_a_graph(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `Input`, in exchange for its first two parameters: the `Input`, which it
    calls to read the tables, and the seed.

    Typer takes options only from a function's signature, and has no groups of them, so this joins two.
    """
    shared = inspect.signature(Input).parameters
    own = list(inspect.signature(command).parameters.values())[2:]

    @functools.wraps(command)
    def with_input(**values: Any) -> None:
        read = Input(**{name: values.pop(name) for name in shared})
        command(read, read.seed, **values)

    parameters = [*shared.values(), *(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own)]
    with_input.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_input.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_input
