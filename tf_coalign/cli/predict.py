"""`tf-coalign predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tf_coalign.cli.inputs import Edges, Encoding, Many, Nodes, sources
from tf_coalign.errors import InputError


def predict(
    model: Annotated[
        str, Argument(help="An export folder, http://HOST:8501/v1/models/NAME or grpc://HOST:8500/NAME.")
    ],
    nodes: Nodes = None,
    edges: Edges = None,
    ids: Annotated[
        Many, Option("--id", metavar="ID", help="In place of --nodes: a node that the export knows.")
    ] = None,
    node_type: Annotated[
        str | None, Option("--type", help="Of the --id nodes, if several are labelled.")
    ] = None,
    out: Annotated[Path | None, Option(help="The CSV file to write. By default it is printed.")] = None,
    encoding: Encoding = None,
    timeout: Annotated[float | None, Option(help="Seconds to wait for each of a server's answers.")] = None,
    batch_size: Annotated[int | None, Option(help="The most nodes in one request.")] = None,
) -> None:
    """Classify new nodes from their columns and their edges to known nodes."""
    if bool(nodes) == bool(ids) or (ids and edges):
        raise InputError("Say what to predict: either --nodes FILE, with --edges FILE if any, or --id ID.")
    from tf_coalign.io.output import write_csv
    from tf_coalign.serving.clients.client import BATCH_SIZE, TIMEOUT, Client

    client = Client(
        model,
        timeout=TIMEOUT if timeout is None else timeout,
        batch_size=BATCH_SIZE if batch_size is None else batch_size,
    )
    if ids:
        table = client.lookup(ids, node_type)
    else:
        table = client.predict(sources(nodes, "--nodes"), sources(edges, "--edges"), encoding=encoding)
    for note in table.attrs["notes"]:
        typer.echo(note, err=True)
    table = table.filter(["id", "label", "probability", "type"])
    if out is None:
        typer.echo(table.to_csv(index=False, lineterminator="\n"), nl=False)
    else:
        write_csv(table, out)
        typer.echo(f"Wrote {len(table):,} predictions to {out}.")
