"""`tf-coalign export`."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from tf_coalign.cli.inputs import DropUnknown, Edges, Encoding, Nodes, sources
from tf_coalign.errors import InputError

if TYPE_CHECKING:
    from tf_coalign.graph.graph import Graph
    from tf_coalign.io.schema import Schema
    from tf_coalign.io.tables import Tables
    from tf_coalign.models.base import GraphModel

LONGEST_EXAMPLE = 1000  # characters; a request that spells out a wide vector helps nobody


def export(
    run: Annotated[Path, Argument(help="A finished run folder.")],
    folder: Annotated[Path, Argument(help="The folder of versions, such as saved_models/papers.")],
    nodes: Nodes = None,
    edges: Edges = None,
    encoding: Encoding = None,
    drop_unknown_edges: DropUnknown = False,
    allow_shrink: Annotated[
        bool, Option("--allow-shrink", help="Accept newer tables that lack most of the run's nodes or edges.")
    ] = False,
) -> None:
    """Write a run's next SavedModel version. With newer tables, it knows their nodes without retraining."""
    from tf_coalign import api
    from tf_coalign.serving.versions import check_base
    from tf_coalign.training.folder import RunFolder

    newer = sources(nodes, "--nodes"), sources(edges, "--edges")
    check_base(folder)
    RunFolder(run).require_outside([folder])
    finished = api.load_run(run)
    graph = finished.graph
    if nodes or edges:
        read = partial(api.read_graph, *newer, like=graph, encoding=encoding, use_labels=False)
        graph = _read_newer(read, drop_unknown_edges, None if allow_shrink else graph.tables)
        for note in graph.tables.notes:
            typer.echo(note)
    publish(finished.model, graph, folder)


def _read_newer(read: Callable[..., Graph], drop_unknown_edges: bool, old: Tables | None) -> Graph:
    """Reads the newer tables, and refuses them if they lack most of `old`."""
    try:
        graph = read(drop_unknown_edges=drop_unknown_edges)
    except InputError:
        # Edges of new rows point at old nodes. If those are missing, dropping the edges is the wrong advice.
        lenient = None
        if old is not None and not drop_unknown_edges:
            with suppress(InputError):
                lenient = read(drop_unknown_edges=True)
        if old is not None and lenient is not None:
            _require_most(old, lenient.tables)
        raise
    if old is not None:
        _require_most(old, graph.tables)
    return graph


def _require_most(old: Tables, new: Tables) -> None:
    """Each type must keep half of its nodes, and each relation half of its number of edges."""
    counts = [
        (int(table.ids.isin(new.nodes[name].ids).sum()), len(table), f"nodes of type {name!r}")
        for name, table in old.nodes.items()
    ]
    counts += [
        (len(after.source), len(before.source), f"edges of {before.key!r}")
        for before, after in zip(old.relations, new.relations, strict=True)
    ]
    for kept, total, what in counts:
        if 2 * kept < total:
            raise InputError(
                f"The newer tables hold {kept:,} of the run's {total:,} {what}, and the export would "
                "forget the rest. Pass the old rows with the new ones, or --allow-shrink if they should go."
            )


def publish(model: GraphModel, graph: Graph, folder: Path) -> None:
    """Exports the model, and prints the commands that serve it and send it requests."""
    from tf_coalign.serving import export as exporting
    from tf_coalign.serving.clients.client import Client
    from tf_coalign.serving.clients.rest import curl
    from tf_coalign.serving.description import KNOWN, NEW
    from tf_coalign.serving.docker import model_name, serve_command
    from tf_coalign.serving.sample_requests import example_requests

    version = exporting.export(model, graph, folder)
    description = Client(version).description
    requests, name = example_requests(graph, description), model_name(folder)
    typer.echo(f"Exported {version}. Ask it without a server:")
    typer.echo(f"  {_predict_command(folder, description.schema)}")
    typer.echo(f"Or serve it as {name!r}, to this machine only:")
    typer.echo(f"  {serve_command(folder)}")
    typer.echo("And ask the server:")
    for signature in (KNOWN, NEW):
        if len(command := curl(name, signature, requests[signature])) <= LONGEST_EXAMPLE:
            typer.echo(f"  {command}")


def _predict_command(folder: Path, schema: Schema) -> str:
    """A `predict` command for new nodes of the first labelled type, with a file for each of its relations."""
    node_type = schema.labelled[0]
    nodes = f"{node_type}=NEW.csv" if len(schema.nodes) > 1 else "NEW.csv"
    words = ["tf-coalign", "predict", "./" * str(folder).startswith("-") + str(folder), "--nodes", nodes]
    if schema.node_layout(node_type).get("implied"):
        words = words[:-2]
    files = [
        name for name, keys in schema.edge_files.items() if any(node_type in k.split(":")[::2] for k in keys)
    ]
    for name in files:
        named = len(files) > 1 and name
        words += ["--edges", f"{name}=NEW_{name.split(':')[1].upper()}.csv" if named else "NEW_EDGES.csv"]
    return shlex.join(words)
