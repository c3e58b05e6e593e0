"""The examples in the package's docstrings, and the programs of docs/extending.md."""

import doctest
import importlib
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import tf_coalign as coalign
from tf_coalign.io.columns.kinds import KINDS

ROOT = Path(__file__).parents[1]
PROGRAMS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
MODULES = [
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
    for path in sorted((ROOT / "tf_coalign").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]


class Checker(doctest.OutputChecker):
    """A line that shows no output only has to run."""

    def check_output(self, want, got, optionflags):
        return not want or super().check_output(want, got, optionflags)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with the files that the examples name. All of them are synthetic."""
    monkeypatch.chdir(tmp_path)
    for target in (tmp_path, tmp_path / "examples"):
        shutil.copytree(ROOT / "examples", target, dirs_exist_ok=True)
    rng, names = np.random.default_rng(0), [f"n{i}" for i in range(40)]
    results = {"driver": rng.choice(names[:8], 80), "team": rng.choice(list("abc"), 80)}
    pd.DataFrame({**results, "podium": rng.choice(["yes", "no"], 80)}).to_csv("results.csv", index=False)
    pd.DataFrame({"source": names, "target": np.roll(names, 1)}).to_csv("ratings.csv", index=False)
    pd.DataFrame({"id": names, "standing": rng.choice(["good", "bad"], 40)}).to_csv("known.csv", index=False)


@pytest.mark.parametrize("name", MODULES)
def test_docstring_examples(name, example_graph, folder, eager, request):
    module = importlib.import_module(name)
    names = {**vars(module), "coalign": coalign, "tf": tf, "np": np, "graph": example_graph}
    exec(next(program for program in PROGRAMS if "graph_tensor = " in program), names)
    if name.endswith(".client"):
        coalign.export(coalign.GCN(example_graph.spec), example_graph, "saved_models/papers")
    kinds = set(KINDS)
    request.addfinalizer(lambda: [KINDS.pop(kind) for kind in set(KINDS) - kinds])
    runner, report = doctest.DocTestRunner(Checker(), verbose=False), []
    for test in doctest.DocTestFinder().find(module, globs=names):
        runner.run(test, out=report.append)
    assert runner.tries and not runner.failures, "".join(report)


def test_the_page_on_extending(folder, eager):
    names = {"__name__": "__main__"}
    for program in PROGRAMS:
        exec(program, names)
    assert names["run"].metrics["test"]["accuracy"] > 0.7
    assert Path("saved_models/sage/1/saved_model.pb").exists()
    assert names["curves"]["roughness_loss"][0] > 0
    assert names["MaxPool"](names["graph_tensor"], 16)(names["graph_tensor"], names["states"]).shape == (
        4,
        16,
    )
    assert names["history"].history["loss"][-1] < names["history"].history["loss"][0]
