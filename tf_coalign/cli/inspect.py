"""`tf-coalign inspect`."""

import json
from typing import Annotated

import typer
from typer import Option

from tf_coalign.cli.inputs import Input, reads_a_graph


@reads_a_graph
def inspect(
    read: Input, _seed: int, as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False
) -> None:
    """Show what `train` would read, and every guess that it would make. The label may be left out."""
    from tf_coalign.io.summary import describe, findings

    tables = read(needs_label=False)
    typer.echo(json.dumps(findings(tables), indent=2) if as_json else describe(tables, suggest=True))
