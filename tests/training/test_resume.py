"""A run that is stopped in any way continues to the result of one that was not."""

import json
import re
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import keras
import numpy as np
import pytest

import tf_coalign as coalign
from tf_coalign.training import fit_trials as fitting
from tf_coalign.training import monitoring, training
from tf_coalign.training.board import Curves
from tf_coalign.training.checkpoint import Checkpoint
from tf_coalign.training.ensembling import Member
from tf_coalign.training.folder import write_json
from tf_coalign.training.trials import Candidate, Stage

NEAR = coalign.Recipe("near", first_hops=(0, 1), second_hops=(0, 1))
OWN = coalign.Recipe("own", first_hops=(1,), second_hops=(1,))
KINDS = {
    "sampled": {"model": "gcn", "updates": 8, "batch_size": 50, "fanout": (3, 3)},
    "two optimizers": {"model": "cogl", "updates": 4, "options": {"pairs": "nearest"}},
}


def assert_same(run, expected):
    np.testing.assert_equal(run.model.get_weights(), expected.model.get_weights())
    assert run.history == expected.history
    assert (run.folder / "predictions.csv").read_text() == (expected.folder / "predictions.csv").read_text()
    assert sorted(path.name for path in run.folder.iterdir()) == sorted(
        path.name for path in expected.folder.iterdir()
    )


def press_ctrl_c(patch, after_epochs):
    add_epoch, left = Curves.add_epoch, iter(range(after_epochs - 1, -99, -1))

    def add_and_press(self, trial):
        add_epoch(self, trial)
        if not next(left):
            signal.raise_signal(signal.SIGINT)

    patch.setattr(Curves, "add_epoch", add_and_press)


@pytest.mark.usefixtures("eager", "short_epochs")
@pytest.mark.parametrize("kind", KINDS)
def test_ctrl_c_keeps_the_best_model_and_resumes(example_graph, tmp_path, monkeypatch, kind):
    expected, out = coalign.train(example_graph, out=tmp_path / "whole", **KINDS[kind]), tmp_path / "run"
    press_ctrl_c(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt, match=r"best\.keras"):
        coalign.train(example_graph, out=out, **KINDS[kind])
    with pytest.raises(coalign.InputError, match="did not finish"):
        coalign.load_run(out)

    guessed = np.argmax(keras.saving.load_model(out / "best.keras")(example_graph.tensor("val")), axis=1)
    right = example_graph.tables.labels.matrix[example_graph.nodes("val"), guessed].mean()
    (history,) = expected.history.values()
    assert right == pytest.approx(history[0]["val_quality"])

    plan = fitting.make_plan  # as if less memory were free now
    monkeypatch.setattr(fitting, "make_plan", lambda *given: replace(plan(*given), batch_size=7, fanout=(1,)))
    assert_same(coalign.train(example_graph, out=out, resume=True, **KINDS[kind]), expected)


@pytest.mark.usefixtures("eager", "short_epochs")
def test_a_search_over_two_stages_resumes_after_any_epoch(example_graph, tmp_path, monkeypatch):
    """One run is interrupted after every epoch, so no epoch may be lost or trained twice."""
    aggregates = [Candidate(f"edges={on}", "is", 4, {"edges": on}, {"edges": on}) for on in (True, False)]
    recipes = [Candidate(one.name, "is", 6, {"recipe": one}, one) for one in (NEAR, OWN)]
    stages = [
        Stage(coalign.AggregateMLP, aggregates, {}, rung=2, patience=9),
        Stage(coalign.CoAlign, recipes, {"recipe": [NEAR, OWN]}, rung=2, patience=9),
    ]

    def one_of_each_stage(trials, *_):
        best = [max((t for t in trials if t.stage is stage), key=lambda t: t.score) for stage in stages]
        return [Member(trial, 0.5, float(1 / trial.best_outputs.std())) for trial in best]

    monkeypatch.setattr(training, "stages", lambda *_, **__: stages)
    monkeypatch.setattr(training, "choose_members", one_of_each_stage)
    expected, out = coalign.train(example_graph, out=tmp_path / "whole"), tmp_path / "run"
    assert isinstance(coalign.load_run(expected.folder).model, coalign.Ensemble)
    with monkeypatch.context() as patch:
        patch.setattr(Curves, "add_epoch", lambda *_: signal.raise_signal(signal.SIGINT))
        for epochs in range(sum(map(len, expected.history.values()))):
            with pytest.raises(KeyboardInterrupt):
                coalign.train(example_graph, out=out, resume=True)
            assert sum(map(len, Checkpoint.load(out / "checkpoint.npz").epochs.values())) == epochs + 1
    resumed = coalign.train(example_graph, out=out, resume=True)
    assert_same(resumed, expected)
    assert resumed.metrics["candidates"] == expected.metrics["candidates"]


@pytest.mark.usefixtures("eager")
def test_an_unfinished_run_of_format_1_starts_again(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "1-models.zip", tmp_path)
    out = tmp_path / "content" / "run"
    graph, manifest = coalign.load_run(out).graph, json.loads((out / "run.json").read_text())
    write_json(out / "run.json", {**manifest, "finished": False})
    np.savez(out / "checkpoint.npz", progress="{}")
    options = {name: value for name, value in manifest["inputs"].items() if name != "data"}
    run = coalign.train(graph, out=out, resume=True, **options)
    assert run.history == coalign.train(graph, **options).history == coalign.load_run(out).history


@pytest.mark.usefixtures("eager")
def test_a_kill_before_any_rename_resumes(example_graph, tmp_path, monkeypatch):
    """Files appear only by renaming, so copies from just before each rename are all that a kill can leave."""
    options, out, copies = {"model": "content", "updates": 2}, tmp_path / "run", []
    rename = Path.replace

    def copy_and_rename(draft, target):
        copies.append(shutil.copytree(out, tmp_path / f"killed_{len(copies)}"))
        return rename(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(monitoring, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Path, "replace", copy_and_rename)
        expected = coalign.train(example_graph, out=out, **options)
    assert len(copies) >= 10
    for copy in copies:
        assert_same(coalign.train(example_graph, out=copy, resume=True, **options), expected)


def test_sigkill_during_a_checkpoint(example_files, example_graph, tmp_path, fresh_python):
    script = """
import itertools, os, signal
from tf_coalign import cli, files
cli.process.configure()
from tf_coalign.training import monitoring
monitoring.CHECKPOINT_SECONDS, count = 0, itertools.count(1)
def flush(path):
    if path.name == "checkpoint.npz" and next(count) == 2:
        os.truncate(path, 100)
        os.kill(os.getpid(), signal.SIGKILL)
files.flush = flush
cli.main()
"""
    out, (nodes, edges) = tmp_path / "run", example_files
    flags = ["--label", "topic", "--model", "content", "--updates", 40, "--out", out]
    killed = fresh_python("-c", script, "train", "--nodes", nodes, "--edges", edges, *flags)
    assert killed.returncode == -signal.SIGKILL
    assert not re.sub(r"\[\d+ s\] .*\n", "", killed.stderr)  # progress, and no library's noise
    assert (out / "checkpoint.npz").exists()
    expected = coalign.train(example_graph, "content", updates=40, out=tmp_path / "whole")
    assert_same(coalign.train(example_graph, "content", updates=40, out=out, resume=True), expected)
