"""One run, top to bottom: search, ensemble, calibrate, score, write."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import tensorflow as tf

from tf_coalign.errors import TrainingError
from tf_coalign.graph.graph import Graph
from tf_coalign.graph.storage import save_graph
from tf_coalign.models.ensemble import Ensemble
from tf_coalign.training.board import write_projector
from tf_coalign.training.checkpoint import Checkpoint
from tf_coalign.training.compiler_memory import without_op_stacks
from tf_coalign.training.devices import describe_devices, explaining_out_of_memory, on_device_of
from tf_coalign.training.distribution import explaining_lost_workers, is_chief, require_agreement
from tf_coalign.training.ensembling import Member, choose_members
from tf_coalign.training.fit_trials import Fitter, finished_model
from tf_coalign.training.folder import CHECKPOINT, RunFolder
from tf_coalign.training.interrupt import deferred_interrupt
from tf_coalign.training.monitoring import Monitor
from tf_coalign.training.portfolio import stages
from tf_coalign.training.progress import ProgressDisplay
from tf_coalign.training.run import Run
from tf_coalign.training.search import Search
from tf_coalign.training.settings import PRESETS, Settings
from tf_coalign.training.validation import ValidationSet
from tf_coalign.training.verdict import describe_edges, describe_search, edge_gain

SAMPLED_ONLY = (
    "On several replicas, only models that train on sampled batches were searched. "
    "One device searches others too, and may find a better one."
)


def train(
    graph: Graph,
    settings: Settings,
    *,
    out: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    strategy: tf.distribute.Strategy | None = None,
    callbacks: Sequence[Any] = (),
    verbose: bool = False,
    extras: Callable[[Run], None] = lambda run: None,
) -> Run:
    """See `coalign.train`. `extras` adds files to the folder before the run counts as finished."""
    strategy = strategy or tf.distribute.get_strategy()
    chief, inputs = is_chief(strategy), settings.inputs(graph.tables) if out else {}
    folder = RunFolder(out) if out and chief else None  # other workers only read, and only to resume
    with (
        folder.claim() if folder else nullcontext(),
        explaining_lost_workers(strategy),
        on_device_of(strategy),
        without_op_stacks(),
        ProgressDisplay("Preparing", verbose=verbose and chief) as display,
    ):
        checkpoint = Checkpoint()
        if (
            out
            and (chief or resume)
            and (earlier := RunFolder(out).check(inputs, resume=resume, overwrite=overwrite))
        ):
            if earlier.manifest()["finished"]:
                return replace(Run.load(out), folder=out if chief else None)
            if (earlier.path / CHECKPOINT).exists():
                checkpoint = Checkpoint.load(earlier.path / CHECKPOINT)
        require_agreement(
            strategy, lambda: [settings.inputs(graph.tables), list(map(len, checkpoint.epochs.values()))]
        )

        fitter = Fitter(graph, settings, ValidationSet(graph, settings.metric), strategy, display, callbacks)
        with explaining_out_of_memory(sampled=bool(settings.batch_size)):
            run = _fit(fitter, checkpoint, folder, inputs)
        if folder:
            display.show("Writing the predictions and the report")
            write_projector(folder.workspace / "logs", graph, run.outputs["embedding"])
            with folder.finishing() as run.folder:
                run.write(run.folder)
                extras(run)
            run.folder = folder.path
        return run


def _fit(fitter: Fitter, checkpoint: Checkpoint, folder: RunFolder | None, inputs: dict[str, Any]) -> Run:
    """Searches from the checkpoint on. Without one, it starts the run folder."""
    graph, started, preset = fitter.graph, time.perf_counter(), PRESETS[fitter.settings.preset]
    fitter.plans |= checkpoint.plans
    search = Search(
        checkpoint.trial,
        fitter.advance,
        validation_nodes=len(fitter.validation.nodes),
        finalists=preset.finalists,
        thorough=preset.thorough,
    )
    planned = stages(graph, fitter.settings, replicas=fitter.strategy.num_replicas_in_sync)
    if not checkpoint.epochs:
        fitter.load(planned[0])  # refuses bad options before anything is written
        if folder:
            folder.start(inputs, lambda draft: save_graph(graph, draft))

    with deferred_interrupt() as interrupted:
        workspace = folder.workspace if folder else None
        fitter.callbacks.append(Monitor(fitter, search.trials, workspace, fitter.display, interrupted))
        search.run(planned)
    fitter.unload()
    fitter.callbacks.clear()  # the monitor refers back to the fitter, which would keep both alive
    fitter.display.show("Calibrating and scoring")
    try:
        members = choose_members(search.trials, fitter.validation, preset.members)
    except TrainingError:
        if folder:
            folder.discard()
        raise
    return _finish(fitter, search, members, started)


def _finish(fitter: Fitter, search: Search, members: Sequence[Member], started: float) -> Run:
    """The final model, calibrated and scored."""
    graph, settings, metric, trials = fitter.graph, fitter.settings, fitter.validation.metric, search.trials
    task, labels, nodes = graph.spec.task, graph.tables.labels, graph.nodes("val")
    models = [finished_model(member.trial, graph, settings) for member in members]
    factors = [member.factor for member in members]
    model = models[0] if len(models) == 1 else Ensemble(graph.spec, members=models, factors=factors, seed=0)
    model.compile()
    run = Run(graph, model, history={trial.name: trial.history for trial in trials})
    for name, value in task.calibration(labels.matrix[nodes], run.outputs["logits"][nodes], metric).items():
        getattr(model.calibration, name).assign(value)

    weights, gain = {member.trial.name: member.weight for member in members}, edge_gain(trials)
    verdict = describe_search(trials, search.skipped, weights, metric)
    if not any(len(relation.source) for relation in graph.tables.relations):
        verdict.append("The graph has no edges.")
    elif gain is not None:
        count = len(fitter.validation.nodes)
        verdict.append(describe_edges(gain, metric, count, task.effective_nodes(count, metric)))
    if fitter.strategy.num_replicas_in_sync > 1 and settings.searches:
        verdict.append(SAMPLED_ONLY)
    scores = {split: found for split in ("val", "test") if (found := run.scores(split))}
    run.metrics = {
        "model": settings.model_name,
        "task": task.name,
        "metric": metric,
        "preset": settings.preset,
        "seed": settings.seed,
        "device": describe_devices(fitter.strategy),
        **scores,
        "baselines": task.baselines(labels.targets("train"), labels.targets(list(scores)[-1])),
        "seconds": {"fit": time.perf_counter() - started},
        "verdict": " ".join([*verdict, *graph.tables.layout.get("suspect_columns", ())]),
        "edge_gain": gain,
        "winner": members[0].trial.name,
        "members": weights,
        "candidates": {t.name: {**(t.best_epoch if t.history else {}), "status": t.status} for t in trials},
        "plan": asdict(fitter.plan(members[0].trial.stage)),
    }
    return run
