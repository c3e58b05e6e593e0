"""What a run records and shows, and comparisons of runs."""

import io
import sys
import threading
from types import SimpleNamespace

import pytest

import tf_coalign as coalign
from tf_coalign.training import comparison, progress
from tf_coalign.training import fit_trials as fitting

pytestmark = pytest.mark.usefixtures("eager", "short_epochs")


def test_a_collapse_into_one_class_loses_and_is_reported(example_graph):
    blind = coalign.Recipe("blind", scale=0, first_hops=(1,), second_hops=(1,))
    alone = coalign.train(example_graph, updates=2, options={"recipe": blind})
    assert "nearly every node in one class" in alone.metrics["verdict"]
    both = coalign.train(example_graph, updates=6, options={"recipe": [blind, coalign.Recipe("seeing")]})
    assert both.metrics["winner"] == "seeing"
    assert "one class" not in both.metrics["verdict"]


def test_recipes_of_one_name_are_kept_apart(example_graph, tmp_path):
    names = ["a b", "a b", "a_b", ".."]
    recipes = [
        coalign.Recipe(name, scale=1 + i, first_hops=(1,), second_hops=(1,)) for i, name in enumerate(names)
    ]
    run = coalign.train(example_graph, updates=2, options={"recipe": recipes}, out=tmp_path)
    assert len({history[0]["loss"] for history in run.history.values()}) == 4
    assert run.metrics["candidates"].keys() == run.history.keys()
    assert len({path.parent for path in tmp_path.glob("logs/*/events*")}) == 4


@pytest.mark.parametrize("verbose", [True, False])
def test_without_a_terminal_lines_come_also_while_a_model_is_prepared(example_graph, monkeypatch, verbose):
    printed, build = threading.Event(), fitting.build_model

    class Log(io.StringIO):
        def write(self, text):
            if "Preparing and compiling gcn" in text:
                printed.set()
            return super().write(text)

    def slowly(*arguments):
        assert printed.wait(120 if verbose else 0.1) == verbose
        return build(*arguments)

    monkeypatch.setattr(sys, "stderr", log := Log())
    monkeypatch.setattr(progress, "LINE_SECONDS", 0.01)
    monkeypatch.setattr(fitting, "build_model", slowly)
    coalign.train(example_graph, "gcn", updates=4, verbose=verbose)
    assert ("gcn: validation accuracy" in log.getvalue()) == verbose
    assert "\x1b" not in log.getvalue()


def test_on_a_terminal_a_name_stays_text(monkeypatch, capsys):
    for name, value in {"TTY_COMPATIBLE": "1", "TTY_INTERACTIVE": "1", "TERM": "xterm"}.items():
        monkeypatch.setenv(name, value)
    with progress.ProgressDisplay("Preparing") as display:
        display.show("[/mine]", 1, 4)
    shown = capsys.readouterr().err
    assert "[/mine]" in shown and "25%" in shown


def test_each_repeat_of_a_comparison_has_its_own_split(example_files, monkeypatch):
    splits = set()

    def train(graph, settings, verbose):
        splits.add(graph.tables.labels.split.tobytes())
        return SimpleNamespace(headline=lambda split: {}, metrics={"seconds": {"fit": 0}})

    monkeypatch.setattr(comparison, "train", train)
    coalign.compare(coalign.read_graph(*example_files, label="topic", seed=1), ["gcn"], repeats=3)
    assert len(splits) == 3


def test_an_instance_is_not_carried_from_one_split_to_the_next(example_graph):
    with pytest.raises(coalign.InputError, match="name or class"):
        coalign.compare(example_graph, [coalign.GCN(example_graph.spec)])
