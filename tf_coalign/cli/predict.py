"""`tf-coalign predict`."""

from pathlib import Path
from typing import Annotated, Any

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
    if bool(nodes or edges) == bool(ids):
        raise InputError("Say what to predict: either --nodes FILE, with --edges FILE if any, or --id ID.")
    tables = sources(nodes, "--nodes"), sources(edges, "--edges")
    if out is not None:
        _require_separate(out, model, tables)
    from tf_coalign.io.output import csv_text, write_csv
    from tf_coalign.serving.clients.client import BATCH_SIZE, TIMEOUT, Client

    client = Client(
        model,
        timeout=TIMEOUT if timeout is None else timeout,
        batch_size=BATCH_SIZE if batch_size is None else batch_size,
    )
    table = client.lookup(ids, node_type) if ids else client.predict(*tables, encoding=encoding)
    for note in table.attrs["notes"]:
        typer.echo(note, err=True)
    table = table.drop(columns=["known", "unknown_neighbours"], errors="ignore")
    if out is None:
        typer.echo(csv_text(table), nl=False)
    else:
        write_csv(table, out)
        typer.echo(f"Wrote {len(table):,} predictions to {out}.")


def _require_separate(out: Path, model: str, tables: tuple[Any, Any]) -> None:
    """Refuses an `--out` that would replace an input or change the export."""
    from tf_coalign.files import is_within
    from tf_coalign.serving.versions import MODEL_FILE

    for given in filter(None, tables):
        for path in given.values() if isinstance(given, dict) else [given]:
            if is_within(out, path):
                raise InputError(f"--out {out} would write over the input {path}. Name another file.")
    in_a_version = any((folder / MODEL_FILE).is_file() for folder in out.resolve().parents)
    if in_a_version or ("://" not in model and is_within(out, model)):
        raise InputError(f"--out {out} is inside an export. Name a file outside it.")
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Name a file.")
