"""One run, top to bottom: plan, race, calibrate, score, write."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import tensorflow as tf

from tf_coalign.graph.graph import Graph
from tf_coalign.graph.storage import save_graph
from tf_coalign.models import MODELS
from tf_coalign.training.board import write_projector
from tf_coalign.training.calibration import fit_doubt, fit_scale_and_shift, fit_thresholds
from tf_coalign.training.checkpoint import load_checkpoint
from tf_coalign.training.distribution import explaining_lost_workers, is_chief, require_agreement
from tf_coalign.training.entrants import best_model, line_up
from tf_coalign.training.folder import CHECKPOINT, RunFolder
from tf_coalign.training.following import follow
from tf_coalign.training.options import check_types
from tf_coalign.training.plan import make_plan, stored_values
from tf_coalign.training.race import Race
from tf_coalign.training.run import Run
from tf_coalign.training.settings import Settings
from tf_coalign.training.verdict import edge_gain, verdict

SHARED_PROGRAM_VALUES = 1e6  # up to this size of graph, compiling costs more than a few unused parts


def train(
    graph: Graph,
    settings: Settings,
    *,
    out: Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    strategy: tf.distribute.Strategy | None = None,
    verbose: bool = False,
    extras: Callable[[Run], None] = lambda run: None,
) -> Run:
    """See `coalign.train`. `extras` adds files to the folder before the run counts as finished."""
    strategy = strategy or tf.distribute.get_strategy()
    chief, inputs = is_chief(strategy), settings.inputs(graph.tables) if out else {}
    folder = RunFolder(out) if out and chief else None  # other workers only read, and only to resume
    with folder.claim() if folder else nullcontext(), explaining_lost_workers(strategy):
        checkpoint = earlier = None
        if out and (chief or resume):
            earlier = RunFolder(out).check(inputs, resume=resume, overwrite=overwrite)
        if out and earlier:
            if earlier.manifest()["finished"]:
                return replace(RunFolder(out).read(Run.load), folder=out if chief else None)
            checkpoint = earlier.path / CHECKPOINT if (earlier.path / CHECKPOINT).exists() else None

        started = time.perf_counter()
        race = _prepare(graph, settings, strategy, checkpoint)
        if folder and not checkpoint:
            folder.start(inputs, lambda draft: save_graph(graph, draft))
        follow(race, settings, folder.workspace if folder else None, verbose=verbose and chief)
        if folder and all(entrant.status in ("diverged", "dropped") for entrant in race.entrants):
            folder.discard()

        run = _conclude(race, settings, started)
        if folder:
            write_projector(folder.workspace / "logs", graph, run.outputs["embedding"])
            with folder.finishing() as run.folder:
                run.write(run.folder)
                extras(run)
            run.folder = folder.path
        return run


def _prepare(
    graph: Graph, settings: Settings, strategy: tf.distribute.Strategy, checkpoint: Path | None
) -> Race:
    """The race at its start, or where a checkpoint left it."""
    check_types(MODELS[settings.model], settings.options)
    plan = make_plan(graph, settings, strategy.num_replicas_in_sync)
    with strategy.scope() if strategy.num_replicas_in_sync > 1 else nullcontext():
        small = stored_values(graph, content=True) <= SHARED_PROGRAM_VALUES
        entrants = line_up(graph.spec, settings, share_programs=small)
    if checkpoint:
        plan = load_checkpoint(checkpoint, entrants)
    require_agreement(strategy, lambda: [settings.inputs(graph.tables), [e.done for e in entrants]])
    return Race(graph, entrants, plan, settings.seed)


def _conclude(race: Race, settings: Settings, started: float) -> Run:
    """The winner, calibrated and scored."""
    graph, entrants, winner = race.graph, race.entrants, race.leader()
    run = Run(graph, best_model(winner, settings), {}, {e.name: e.history for e in entrants})
    run.outputs = winner.model.infer(race.whole)  # the same values, from the program that is already compiled
    _calibrate(run)
    run.metrics = {
        "model": settings.model,
        "seed": settings.seed,
        **{split: scores for split in ("val", "test") if (scores := run.scores(split))},
        "seconds": {"fit": time.perf_counter() - started},
        "verdict": verdict(graph, entrants, winner),
        "edge_gain": edge_gain(entrants, winner),
        "winner": winner.name,
        "candidates": {e.name: {**(e.best_epoch if e.history else {}), "status": e.status} for e in entrants},
        "plan": asdict(race.plan),
    }
    return run


def _calibrate(run: Run) -> None:
    layer, spec, nodes = run.model.calibration, run.graph.spec, run.graph.nodes("val")
    truth = run.graph.tables.labels.dense(nodes)
    logits = run.outputs["logits"][nodes]
    scale, shift = fit_scale_and_shift(truth, logits, multi_label=spec.multi_label)
    if not spec.multi_label:
        sharper, doubt = fit_doubt(truth, scale * logits + shift)
        scale, shift = sharper * scale, sharper * shift
        layer.doubt.assign(doubt)
    layer.scale.assign(np.full(len(shift), scale))
    layer.shift.assign(shift)
    if spec.multi_label:
        layer.thresholds.assign(fit_thresholds(truth, layer(logits).numpy()))
