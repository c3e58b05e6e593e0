"""`tf-coalign audit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from tf_coalign.errors import InputError

SHOWN_ROWS = 5


def audit(
    run: Annotated[Path, Argument(help="A finished run folder.")],
    top: Annotated[int | None, Option(min=1, help="The length of each list: 100, or 10 with --node.")] = None,
    node: Annotated[
        str | None, Option(metavar="ID", help="Instead, say why this node got its answer.")
    ] = None,
    node_type: Annotated[str | None, Option(help="The type of --node, if its id is not unique.")] = None,
    label: Annotated[str | None, Option(help="The class to explain. By default its own.")] = None,
) -> None:
    """List likely wrong edges, likely missing edges and doubtful labels in the run folder."""
    from tf_coalign.api import load_run
    from tf_coalign.training.folder import RunFolder

    if node is None and (node_type or label):
        raise typer.BadParameter("--node-type and --label go with --node.")
    revision = RunFolder(run).revision()
    loaded, length = load_run(run), {} if top is None else {"top": top}

    from tf_coalign.audit import explain, write_lists

    if node is not None:
        typer.echo(explain(loaded, node, node_type=node_type, label=label, **length))
        return
    lists = write_lists(loaded, run, **length)
    if RunFolder(run).revision() != revision:
        for path in lists:
            path.unlink(missing_ok=True)
        raise InputError(f"{run}: a new run replaced this one during the audit. Repeat the command.")
    for path, frame in lists.items():
        typer.echo(f"Wrote {path}, with {len(frame):,} rows.")
        if len(frame):
            typer.echo(
                frame[:SHOWN_ROWS].to_string(index=False, float_format="{:.3f}".format, na_rep="") + "\n"
            )
