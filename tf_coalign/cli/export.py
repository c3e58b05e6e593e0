"""`tf-coalign export`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from tf_coalign.cli.inputs import DropUnknown, Edges, Encoding, Nodes, sources
from tf_coalign.errors import InputError

if TYPE_CHECKING:
    from tf_coalign.graph.graph import Graph
    from tf_coalign.io.schema import Schema
    from tf_coalign.models import GraphModel

LONGEST_EXAMPLE = 1000  # characters; a request that spells out a wide vector helps nobody


def export(
    run: Annotated[Path, Argument(help="A finished run folder.")],
    folder: Annotated[Path, Argument(help="The folder of versions, such as saved_models/papers.")],
    nodes: Nodes = None,
    edges: Edges = None,
    encoding: Encoding = None,
    drop_unknown_edges: DropUnknown = False,
) -> None:
    """Write a run's next SavedModel version. With newer tables, it knows their nodes without retraining."""
    from tf_coalign import api
    from tf_coalign.serving.versions import check_base

    if edges and not nodes:
        raise InputError("The newer tables must be whole. Pass --nodes as well as --edges.")
    newer = sources(nodes, "--nodes"), sources(edges, "--edges")
    check_base(folder)
    finished = api.load_run(run)
    graph = finished.graph
    if nodes:
        graph = api.read_graph(*newer, like=graph, encoding=encoding, drop_unknown_edges=drop_unknown_edges)
        for note in graph.tables.notes:
            typer.echo(note)
    publish(finished.model, graph, folder)


def publish(model: GraphModel, graph: Graph, folder: Path) -> None:
    """Exports, and prints requests that fit this model."""
    from tf_coalign.serving import export as exporting
    from tf_coalign.serving.clients.client import Client
    from tf_coalign.serving.clients.rest import curl
    from tf_coalign.serving.description import KNOWN, NEW
    from tf_coalign.serving.examples import example_requests

    version = exporting.export(model, graph, folder)
    description = Client(version).description
    requests, name = example_requests(graph, description), folder.resolve().name
    typer.echo(f"Exported {version}. Ask it without a server:")
    typer.echo(f"  {_predict_command(folder, description.schema)}")
    typer.echo(f"Or, once TF Serving serves it as {name!r}:")
    for signature in (KNOWN, NEW):
        if len(command := curl(name, signature, requests[signature])) <= LONGEST_EXAMPLE:
            typer.echo(f"  {command}")


def _predict_command(folder: Path, schema: Schema) -> str:
    """For new nodes of the first labelled type, with a file for each relation that they can have."""
    node_type = schema.labelled[0]
    nodes = f"{node_type}=NEW.csv" if len(schema.nodes) > 1 else "NEW.csv"
    words = ["tf-coalign", "predict", str(folder), "--nodes", nodes]
    relations = [key for key in schema.relations if node_type in key.split(":")[::2]]
    for key in relations:
        named = f"{key}=NEW_{key.split(':')[1].upper()}.csv"
        words += ["--edges", named if len(relations) > 1 else "NEW_EDGES.csv"]
    return shlex.join(words)
