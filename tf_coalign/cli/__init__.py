"""The `tf-coalign` command: arguments in, messages out. Commands import what is slow only when they run."""

import sys

import typer

from tf_coalign.cli import audit, compare, export, inspect, predict, process, train
from tf_coalign.errors import CoalignError

app = typer.Typer(
    help="Predict classes and numbers for the nodes of a graph, from tables to a served model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(inspect.inspect)
app.command()(train.train)
app.command()(export.export)
app.command()(predict.predict)
app.command()(audit.audit)
app.command()(compare.compare)


def main() -> None:
    process.configure()
    try:
        app(prog_name="tf-coalign")
    except CoalignError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
    except MemoryError:
        sys.exit("Error: out of memory. Try --batch-size 512, or a smaller graph.")
