"""`tf-coalign compare`."""

from typing import Annotated

import typer
from typer import Option

from tf_coalign.cli.inputs import Input, Many, reads_a_graph
from tf_coalign.cli.preparation import prepare
from tf_coalign.cli.threads import limit_threads
from tf_coalign.cli.train import Metric, Preset, Updates
from tf_coalign.training.settings import COMPARED_MODELS, REPEATS, Settings


@reads_a_graph
def compare(
    read: Input,
    seed: int,
    model: Annotated[
        Many, Option(metavar="NAME", help="A model to include. By default the five above.")
    ] = None,
    repeats: Annotated[
        int, Option(min=1, help="How many seeds, and splits unless yours is given.")
    ] = REPEATS,
    updates: Updates = None,
    preset: Preset = Settings.preset,
    metric: Metric = None,
) -> None:
    """Score content-only, GCN, CoGL, HANE and the default over the same splits."""
    limit_threads()
    names = dict.fromkeys(model or COMPARED_MODELS)
    settings = [Settings(name, seed, updates, preset=preset, metric=metric) for name in names]
    graph, _ = prepare(read, settings[0])

    import pandas as pd

    from tf_coalign.training import comparison

    table = comparison.compare(graph, settings, repeats, announce=lambda text: typer.echo(text, err=True))
    split = "test" if len(graph.nodes("test")) else "validation"
    typer.echo(f"\nOn the {split} nodes, mean and standard deviation of {repeats}:")
    cells = {}
    for name in table.columns.unique(0):
        text = table[name].map(("{:.1f}" if name == "seconds" else "{:.3f}").format)
        cells[name] = text["mean"] + " +/- " + text["std"] if repeats > 1 else text["mean"]
    typer.echo(pd.DataFrame(cells).rename_axis(None).to_string(col_space=18))
