"""`tf-coalign train`."""

import ast
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from tf_coalign.cli.inputs import Input, Many, numbers, pairs, reads_a_graph
from tf_coalign.cli.preparation import prepare
from tf_coalign.cli.threads import limit_threads
from tf_coalign.registry import MODELS
from tf_coalign.training.settings import Settings

Updates = Annotated[int | None, Option(help="The most updates for each candidate.")]
Preset = Annotated[str, Option(help="How hard the default searches: fast, standard or best.")]
Metric = Annotated[str | None, Option(help="The score that chooses the model and the threshold.")]


def _literal(text: str) -> Any:
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    return text


def _listed(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:,.{3 if abs(value) < 100 else 0}f}" for name, value in scores.items())


@reads_a_graph
def train(
    read: Input,
    seed: int,
    out: Annotated[Path, Option(help="The run folder to make.")],
    model: Annotated[
        str, Option(help=f"One of {', '.join(MODELS)}. The default searches for the best.")
    ] = Settings.model,
    preset: Preset = Settings.preset,
    metric: Metric = None,
    export: Annotated[
        Path | None, Option(help="Also export the next SavedModel version into this folder.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Continue the run in --out.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    updates: Updates = None,
    learning_rate: Annotated[float | None, Option(help="By default the model's own.")] = None,
    batch_size: Annotated[int | None, Option(help="Seeds in a sampled batch; 0 for the whole graph.")] = None,
    fanout: Annotated[str | None, Option(metavar="25,10", help="Neighbours to sample at each hop.")] = None,
    option: Annotated[
        Many, Option(metavar="NAME=VALUE", help="An argument of the model, such as pairs=all.")
    ] = None,
    all_gpus: Annotated[
        bool, Option("--all-gpus", help="Train on sampled batches on all GPUs. By default one is used.")
    ] = False,
) -> None:
    """Train a model, and write its scores, predictions and report to a run folder."""
    limit_threads()
    from tf_coalign.serving.versions import check_base
    from tf_coalign.training.folder import RunFolder

    options = {name: _literal(value) for name, value in pairs(option, "--option").items()}
    hops = numbers(fanout, int, "--fanout") if fanout else None
    settings = Settings(model, seed, updates, learning_rate, batch_size, hops, options, preset, metric)
    if export:
        check_base(export)
    folder = RunFolder(out)
    folder.require_outside([*read.paths, *([export] if export else [])])
    graph, strategy = prepare(
        read,
        settings,
        lambda tables: folder.check(settings.inputs(tables), resume=resume, overwrite=overwrite),
        all_gpus=all_gpus,
    )
    from tf_coalign import api

    try:
        run = api.train(
            graph, out=out, resume=resume, overwrite=overwrite, strategy=strategy, **vars(settings)
        )
    except KeyboardInterrupt as stop:
        way = "To go on, repeat the command with --resume" + " in place of --overwrite" * overwrite
        typer.echo(" ".join(["Interrupted.", *stop.args, f"{way}."]), err=True)
        raise typer.Exit(130) from None
    if run.folder is None:  # a worker that is not the chief
        return
    typer.echo(f"\n{run.metrics['verdict']}")
    rows = {split: run.headline(split) for split in ("val", "test") if split in run.metrics}
    for split, scores in rows.items():
        typer.echo(f"{split:<9}{_listed(scores)}")
    for name, scores in run.metrics.get("baselines", {}).items():
        if shown := {key: scores[key] for key in rows["val"] if key in scores}:
            typer.echo(f"{'baseline':<9}{_listed(shown)} ({name.replace('_', ' ')})")
    typer.echo(f"Wrote {out}, after {run.metrics['seconds']['fit']:.0f} s of training.")
    typer.echo(f"For the curves and embeddings: tensorboard --logdir {out / 'logs'}")
    if export:
        from tf_coalign.cli.export import publish

        publish(run.model, run.graph, export)
