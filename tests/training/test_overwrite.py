"""`--overwrite` keeps the finished run until the new one is whole."""

import os
import shutil
import signal

import pytest

import tf_coalign as coalign
from tf_coalign.training import monitoring, training
from tf_coalign.training.board import Curves
from tf_coalign.training.folder import REPLACEMENT, RunFolder, write_json
from tf_coalign.training.run import Run
from tf_coalign.training.settings import Settings

QUICK = {"model": "content", "updates": 4}
FILES = ["graph/tables/tables.json", "logs/events", "model.keras", "metrics.json"]


def fake_training(path, name, *, resume=False):
    """Goes through a training's steps. Every file holds the run's name."""
    folder, inputs = RunFolder(path), {"data": name}
    with folder.claim():
        earlier = folder.check(inputs, resume=resume, overwrite=not resume)
        if earlier and earlier.manifest()["finished"]:
            return
        folder.start(inputs, lambda draft: write_json(draft / "tables" / "tables.json", name))
        write_json(folder.workspace / "logs" / "events", name)
        write_json(folder.workspace / "checkpoint.npz", name)
        with folder.finishing() as results:
            for file in FILES[2:]:
                write_json(results / file, name)


def names_in(path):
    assert RunFolder(path).manifest()["finished"]
    return {(path / file).read_text().strip('"\n') for file in FILES}


@pytest.mark.parametrize("hard_links", [True, False])
def test_a_kill_at_any_step_leaves_one_whole_run(tmp_path, monkeypatch, hard_links):
    """A copy from before each change to the folder is what a kill at that moment would leave."""
    out, copies, busy = tmp_path / "run", [], []
    fake_training(out, "old")
    (out / "notes.txt").write_text("mine")
    inode = out.stat().st_ino

    def copying_first(operation):
        def wrapped(*arguments, **options):
            if not busy:
                busy.append(True)
                copies.append(shutil.copytree(out, tmp_path / str(len(copies))))
                busy.clear()
            if operation is link and not hard_links:
                raise PermissionError
            return operation(*arguments, **options)

        return wrapped

    link = os.link
    with monkeypatch.context() as patch:
        for name in ("replace", "rename", "unlink", "rmdir", "link"):
            patch.setattr(os, name, copying_first(getattr(os, name)))
        fake_training(out, "new")
    assert out.stat().st_ino == inode

    seen = []
    for copy in [*copies, out]:
        RunFolder(copy).require_finished()
        (name,) = RunFolder(copy).read(names_in)
        seen.append(name)
        assert len({(copy / file).read_text() for file in FILES if (copy / file).exists()}) <= 1
        began = name == "new" or (copy / REPLACEMENT / "run.json").exists()
        fake_training(copy, "new", resume=began)
        assert names_in(copy) == {"new"} and (copy / "notes.txt").read_text() == "mine"
        left = {entry.name for entry in copy.iterdir()} - {".lock"}
        assert left == {"run.json", "notes.txt", "graph", "logs", "model.keras", "metrics.json"}
    assert seen == sorted(seen, reverse=True) and min(seen.count("old"), seen.count("new")) > 10


def test_a_reader_that_is_overtaken_reads_again(tmp_path):
    fake_training(tmp_path, "old")

    def load(path):
        first = (path / "model.keras").read_text()
        if "old" in first:
            fake_training(tmp_path, "new")
        return {first, (path / "metrics.json").read_text()}

    assert RunFolder(tmp_path).read(load) == {'"new"\n'}


def test_inputs_among_the_results_are_refused(tmp_path):
    fake_training(tmp_path / "run", "old")
    (tmp_path / "link").symlink_to(tmp_path / "run" / "metrics.json")
    folder = RunFolder(tmp_path / "run")
    folder.require_outside([tmp_path / "run" / "nodes.csv", tmp_path / "run" / "served"])
    for path in ("link", "run/predictions.csv", "run/logs/served"):
        with pytest.raises(coalign.InputError, match="would delete this"):
            folder.require_outside([tmp_path / path])


@pytest.mark.usefixtures("eager", "short_epochs")
def test_divergence_a_full_disk_and_ctrl_c_keep_the_finished_run(example_graph, tmp_path, monkeypatch):
    out = tmp_path / "run[1]"
    old = coalign.train(example_graph, out=out, **QUICK)
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    def assert_kept():
        assert all(path.read_bytes() == content for path, content in before.items())
        assert coalign.load_run(out).history == old.history

    with pytest.raises(coalign.TrainingError, match="NaN"):
        coalign.train(example_graph, out=out, overwrite=True, learning_rate=1e30, **QUICK)
    assert_kept()
    assert not (out / REPLACEMENT).exists()

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(Run, "write", fill_the_disk)
        coalign.train(example_graph, out=out, overwrite=True, seed=2, **QUICK)
    assert_kept()

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match=REPLACEMENT):
        patch.setattr(Curves, "add_epoch", lambda *_: signal.raise_signal(signal.SIGINT))
        coalign.train(example_graph, out=out, overwrite=True, seed=1, **QUICK)
    assert_kept()
    with pytest.raises(coalign.InputError, match=r"a finished run and an unfinished run\. Pass --resume"):
        coalign.train(example_graph, out=out, **QUICK)
    assert coalign.train(example_graph, out=out, resume=True, **QUICK).history == old.history

    epochs, titles = [], []
    monkeypatch.setattr(monitoring.Curves, "add_epoch", lambda _, trial: epochs.append(trial.done))
    new = training.train(
        example_graph,
        Settings(seed=1, **QUICK),
        out=out,
        resume=True,
        extras=lambda r: titles.append(r.folder),
    )
    assert epochs == [4] and titles[0].name == out.name and new.folder == out
    assert coalign.load_run(out).metrics["seed"] == 1 and not (out / REPLACEMENT).exists()


@pytest.mark.usefixtures("eager")
def test_sigkill_during_the_switch(example_files, example_graph, tmp_path, fresh_python):
    script = """
import os, signal
from tf_coalign import cli
from tf_coalign.training import folder
folder.link_or_copy = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
cli.main()
"""
    out, (nodes, edges) = tmp_path / "run[1]", example_files
    coalign.train(example_graph, "gcn", updates=2, out=out)
    train = [
        "train",
        "--edges",
        edges,
        "--label",
        "topic",
        "--model",
        "content",
        "--updates",
        2,
        "--out",
        out,
    ]
    refused = fresh_python("-c", script, *train, "--overwrite", "--nodes", out / "predictions.csv")
    assert "would delete this" in refused.stderr
    assert fresh_python("-c", script, *train, "--overwrite", "--nodes", nodes).returncode == -signal.SIGKILL
    run = coalign.load_run(out)
    assert (run.metrics["model"], run.folder) == ("content", out)
    coalign.train(example_graph, "content", updates=2, out=out, resume=True)
    assert REPLACEMENT not in (out / "report.html").read_text() and not (out / REPLACEMENT).exists()
