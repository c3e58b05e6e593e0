"""`tf-coalign compare`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer import Option

from tf_coalign.cli.inputs import Many, reads_a_graph
from tf_coalign.cli.process import pool_buffers
from tf_coalign.cli.train import Updates
from tf_coalign.training.settings import COMPARED_MODELS, REPEATS, Settings


@reads_a_graph
def compare(
    read: Callable[[], Any],
    seed: int,
    model: Annotated[
        Many, Option(metavar="NAME", help="A model to include. By default the five above.")
    ] = None,
    repeats: Annotated[
        int, Option(min=1, help="How many seeds, and splits unless yours is given.")
    ] = REPEATS,
    updates: Updates = None,
) -> None:
    """Score content-only, GCN, CoGL, HANE and CoAlign over the same splits."""
    import pandas as pd

    from tf_coalign.io.summary import describe

    settings, tables = (
        [Settings(name, seed, updates) for name in dict.fromkeys(model or COMPARED_MODELS)],
        read(),
    )
    typer.echo(describe(tables))

    from tf_coalign.graph.graph import Graph
    from tf_coalign.training import comparison

    pool_buffers(tables)
    graph = Graph(tables, seed=seed)
    table = comparison.compare(graph, settings, repeats, announce=lambda text: typer.echo(text, err=True))
    split = "test" if len(graph.nodes("test")) else "validation"
    typer.echo(f"\nOn the {split} nodes, mean and standard deviation of {repeats}:")
    cells = {}
    for name in table.columns.unique(0):
        text = table[name].map(("{:.1f}" if name == "seconds" else "{:.3f}").format)
        cells[name] = text["mean"] + " +/- " + text["std"] if repeats > 1 else text["mean"]
    typer.echo(pd.DataFrame(cells).rename_axis(None).to_string(col_space=18))
