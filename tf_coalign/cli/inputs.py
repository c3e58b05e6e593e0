"""The options that say which graph to read, shared by the commands that train."""

import annotationlib
import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from tf_coalign.errors import InputError
from tf_coalign.io.columns.kinds import kind_spellings

if TYPE_CHECKING:
    from tf_coalign.io.tables import Tables

COLUMN = "[TYPE.]COLUMN"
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


def read_input(
    nodes: Nodes = None,
    edges: Edges = None,
    label: Annotated[Many, Option(metavar=COLUMN, help="The column to predict.")] = None,
    task: Annotated[
        str | None,
        Option(help="classification, multilabel or regression. By default inferred from the labels."),
    ] = None,
    unlabelled: Annotated[Many, Option(metavar="VALUE", help="A label cell that means no label.")] = None,
    keep_class: Annotated[
        Many,
        Option(metavar="VALUE", help="A label cell that looks like no label, such as NA, but is a class."),
    ] = None,
    dataset: Annotated[
        str | None,
        Option(help="In place of files: cora, citeseer, pubmed, dblp, aminer, or a folder of AMiner files."),
    ] = None,
    venues: Annotated[
        Path | None, Option(help="For AMiner's four-file dump: a table from venue to label.")
    ] = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="For the split, the weights and dropout.")] = 0,
    split_column: Annotated[
        Many, Option(metavar=COLUMN, help="A column of train, val, test or nothing.")
    ] = None,
    time_column: Annotated[
        Many, Option(metavar=COLUMN, help="Train on the earliest nodes and test on the latest.")
    ] = None,
    fractions: Annotated[
        str | None, Option(metavar="TRAIN,VAL,TEST", help="Shares of a drawn split.")
    ] = None,
    kind: Annotated[
        Many, Option(metavar="COLUMN=KIND", help=f"One of: {', '.join(kind_spellings())}.")
    ] = None,
    drop: Annotated[Many, Option(metavar="COLUMN", help="A column not to learn from.")] = None,
    id_column: Annotated[Many, Option(metavar=COLUMN, help="By default `id`, or the first.")] = None,
    source_column: Annotated[str | None, Option(help="By default `source`, or the first.")] = None,
    target_column: Annotated[str | None, Option(help="By default `target`, or the second.")] = None,
    weight_column: Annotated[str | None, Option(help="By default `weight`, if there is one.")] = None,
    directed: Annotated[
        bool, Option("--directed", help="Learn each direction apart, in every relation.")
    ] = False,
    label_separator: Annotated[
        str | None, Option(help="Between the labels in one cell. By default inferred.")
    ] = None,
    no_header: Annotated[bool, Option("--no-header", help="The files start with data.")] = False,
    encoding: Encoding = None,
    drop_unknown_edges: DropUnknown = False,
) -> Tables:
    """The tables that the options describe."""
    options = {
        "label": label[0] if label and len(label) == 1 else label,
        "task": task,
        "unlabelled": unlabelled,
        "keep_class": keep_class,
        "split_column": split_column,
        "time_column": time_column,
        "fractions": fractions and numbers(fractions, float, "--fractions"),
        "kinds": pairs(kind, "--kind") or None,
        "drop": drop,
        "id_column": id_column,
        "source_column": source_column,
        "target_column": target_column,
        "weight_column": weight_column,
        "directed": directed or None,
        "label_separator": label_separator,
        "header": False if no_header else None,
        "encoding": encoding,
        "drop_unknown_edges": drop_unknown_edges or None,
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if dataset is None:
        if not nodes or not label:
            raise InputError("Say what to train on: --nodes FILE with --label COLUMN, or --dataset NAME.")
        from tf_coalign.io.read import read_tables

        return read_tables(sources(nodes, "--nodes"), sources(edges, "--edges"), seed=seed, **given)
    if nodes or edges or given:
        raise InputError(
            "--dataset brings its own nodes, edges, labels and split. Leave out the options for files."
        )
    from tf_coalign.datasets import NAMES, load_named, read_aminer

    if dataset not in NAMES and Path(dataset).is_dir():
        return read_aminer(dataset, venues=venues, seed=seed)
    if venues:
        raise InputError("--venues goes with a folder of AMiner files: --dataset FOLDER.")
    return load_named(dataset.lower(), seed=seed)


def reads_a_graph(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the options of `read_input`, in exchange for its first two parameters: a function that
    reads the tables, and the seed."""
    shared = inspect.signature(read_input, annotation_format=annotationlib.Format.FORWARDREF).parameters
    own = list(inspect.signature(command).parameters.values())[2:]

    @functools.wraps(command)
    def with_input(**values: Any) -> None:
        options = {name: values.pop(name) for name in shared}
        command(functools.partial(read_input, **options), options["seed"], **values)

    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in [*shared.values(), *own]]
    with_input.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_input.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_input
