"""`train` and `compare`, as typed."""

import json
import signal
import sys

import pandas as pd
import pytest

import tf_coalign as coalign
from tf_coalign.cli import main
from tf_coalign.training.board import Curves


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder. Returns its exit code or message, and what it printed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tf_coalign.training.progress.LINE_SECONDS", 3600)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["tf-coalign", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr()

    return run


@pytest.fixture
def example(example_files):
    return ["--nodes", example_files[0], "--edges", example_files[1], "--label", "topic"]


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("tf_coalign.report.add_report", lambda run: None)


def test_ctrl_c_then_resume_and_export(command, example, monkeypatch, tmp_path):
    train = ["train", *example, "--model", "gcn", "--updates", 30, "--out", "run", "--export", "served"]
    with monkeypatch.context() as patch:
        patch.setattr(Curves, "add_epoch", lambda *_: signal.raise_signal(signal.SIGINT))
        code, printed = command(*train)
    assert code == 130
    assert printed.err == (
        "Interrupted. The best model so far is run/best.keras. To go on, repeat the command with --resume.\n"
    )
    assert not (tmp_path / "served").exists()

    code, printed = command(*train, "--resume")
    metrics = json.loads((tmp_path / "run" / "metrics.json").read_text())
    assert (code, printed.err) == (0, "")
    assert f"test     accuracy {metrics['test']['accuracy']:.3f}" in printed.out
    assert (
        min(metrics[s][name] for s in ("val", "test") for name in ("accuracy", "macro_f1", "micro_f1")) > 0.8
    )
    assert metrics["seconds"]["fit"] > 0
    assert f"Device: {metrics['device']}\n" in printed.out
    predictions = pd.read_csv("run/predictions.csv")
    assert (predictions.columns[:3].tolist(), len(predictions)) == (["id", "label", "probability"], 300)
    assert all((tmp_path / path).exists() for path in ("run/report.html", "served/1/saved_model.pb"))
    assert "a finished run. Pass --overwrite" in command(*train)[0]


@pytest.mark.usefixtures("eager")
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--learning-rate", "1e30"], "The loss became NaN or infinite"),
        (["--learning-rate", "nan"], "`learning_rate` must be at least"),
        (["--model", "gat"], "The model must be one of"),
        (["--option", "hidden"], "--option takes NAME=VALUE"),
        (["--option", "hidden={1}"], "`hidden` must be a whole number"),
        (["--option", "use_bias=maybe"], "`use_bias` must be true or false"),
        (["--fanout", "5;5"], "--fanout takes numbers"),
        (["--resume", "--overwrite"], "Pass --resume or --overwrite"),
        (["--dataset", "cora"], "--dataset brings its own"),
    ],
)
def test_a_refusal_is_one_message_and_leaves_nothing(command, example, tmp_path, flags, message):
    code, _ = command(
        "train", *example, "--model", "gcn", "--updates", 2, "--out", "run", "--export", "out", *flags
    )
    assert code.startswith(f"Error: {message}")
    assert not any(tmp_path.iterdir())


@pytest.mark.usefixtures("eager")
def test_compare(command, example, example_graph):
    code, printed = command(
        "compare", *example, "--model", "content", "--model", "gcn", "--updates", 3, "--repeats", 2
    )
    table = coalign.compare(example_graph, ["content", "gcn"], repeats=2, updates=3)
    assert code == 0
    assert table.loc["gcn", ("accuracy", "std")] > 0
    for line, (name, row) in zip(printed.out.splitlines()[-2:], table.iterrows(), strict=True):
        assert line.split()[:4] == [
            name,
            f"{row['accuracy', 'mean']:.3f}",
            "+/-",
            f"{row['accuracy', 'std']:.3f}",
        ]


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("folder", "nodes", "edges", "label", "least"),
    [
        ("air_routes", "air-routes-latest-nodes.csv", "air-routes-latest-edges.csv", "country", 0.6),
        ("linqs_cora", "cora.content.gz", "cora.cites", "last", 0.83),
    ],
)
def test_files_as_users_have_them(command, data_folder, tmp_path, folder, nodes, edges, label, least):
    files = ["--nodes", data_folder / folder / nodes, "--edges", data_folder / folder / edges]
    code, _ = command("train", *files, "--label", label, "--model", "gcn", "--updates", 100, "--out", "run")
    assert code == 0
    assert json.loads((tmp_path / "run" / "metrics.json").read_text())["test"]["accuracy"] > least


@pytest.mark.parametrize("name", ["train", "compare"])
@pytest.mark.parametrize(
    ("flag", "message"), [("--metric", "the metrics are"), ("--preset", "must be one of")]
)
def test_a_wrong_choice_is_refused_without_tensorflow(fresh_python, example, tmp_path, name, flag, message):
    script = "import sys; sys.modules['tensorflow'] = None; from tf_coalign import cli; cli.main()"
    done = fresh_python("-c", script, name, *example, *["--out", tmp_path] * (name == "train"), flag, "rmse")
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and message in line


@pytest.mark.parametrize("flag", ["--labels", "--splits"])
def test_inputs_that_a_new_run_would_delete_are_refused(command, example, flag):
    assert "would delete this" in command("train", *example, flag, "run/logs/mine", "--out", "run")[0]


def test_the_export_folder_is_checked_before_training(command, example, tmp_path):
    (tmp_path / "served").touch()
    code, _ = command(
        "train", *example, "--model", "gcn", "--updates", 2, "--out", "run", "--export", "served"
    )
    assert "this is a file" in code
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", ["train", "compare", "predict"])
def test_help_does_not_suggest_typing_a_list(command, name):
    code, printed = command(name, "--help")
    assert code == 0 and "list[" not in printed.out
