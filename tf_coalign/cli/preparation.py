"""What `train` and `compare` do before they train."""

import gc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import typer

from tf_coalign.cli.inputs import Input
from tf_coalign.cli.process import pool_buffers
from tf_coalign.training.settings import Settings

if TYPE_CHECKING:
    from tf_coalign.graph.graph import Graph
    from tf_coalign.io.tables import Tables


def prepare(
    read: Input,
    settings: Settings,
    check: Callable[[Tables], object] = lambda tables: None,
    *,
    all_gpus: bool = False,
) -> tuple[Graph, Any]:
    """Reads the tables, names the device, and encodes the graph. Returns it and the distribution strategy.

    Args:
        check: Refuses what it can of the tables, before TensorFlow takes its seconds to load.
    """
    from tf_coalign.io.summary import describe
    from tf_coalign.training.progress import ProgressDisplay

    with ProgressDisplay("Reading the tables"):
        tables = read()
        settings.check_metric(tables)
        check(tables)
    typer.echo(describe(tables))
    pool_buffers(tables)

    from tf_coalign.graph.graph import Graph
    from tf_coalign.training import devices, distribution

    gc.freeze()  # no later collection, nor the one at exit, need visit what the imports made
    if note := devices.select_gpus(all_gpus=all_gpus):
        typer.echo(note, err=True)
    strategy = distribution.default_strategy()
    typer.echo(f"Device: {devices.describe_devices(strategy)}")
    with ProgressDisplay("Encoding the columns"):
        return Graph(tables, seed=read.seed), strategy
