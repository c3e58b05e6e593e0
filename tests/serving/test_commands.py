"""`tf-coalign export` and `tf-coalign predict`."""

import csv
import json
import shlex
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import tf_coalign as coalign
from tests.serving import tables
from tf_coalign.cli import app
from tf_coalign.cli.export import publish
from tf_coalign.serving.docker import serve_command


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def write(folder, nodes, edges):
    nodes.to_csv(folder / "nodes.csv", index=False)
    edges.to_csv(folder / "edges.csv", index=False)
    return "--nodes", folder / "nodes.csv", "--edges", folder / "edges.csv"


def test_newer_tables_make_the_next_version_without_training(plain, arrivals, tmp_path):
    run, folder = (
        coalign.train(plain.graph, "gcn", updates=10, out=tmp_path / "run", verbose=False),
        tmp_path / "m",
    )
    command("export", run.folder, folder)
    newer = write(tmp_path, *map(pd.concat, zip((plain.nodes, plain.edges), arrivals, strict=True)))
    output = command("export", run.folder, folder, *newer).stdout
    assert "added: 3" in output and f"Exported {folder / '2'}" in output
    assert f"tf-coalign predict {folder} --nodes NEW.csv --edges NEW_EDGES.csv\n" in output
    assert f"  {serve_command(folder)}\n" in output

    first, second = coalign.Client(folder / "1"), coalign.Client(folder)
    pd.testing.assert_frame_equal(
        first.lookup(plain.nodes["id"]).drop(columns="known"), run.predictions(), atol=1e-5
    )
    assert [client.lookup("n5")["known"][0] for client in (first, second)] == [False, True]

    examples = [json.loads(shlex.split(line)[-1]) for line in output.splitlines() if "curl" in line]
    answers = [second.request(e["signature_name"], pd.DataFrame(e["instances"])) for e in examples]
    assert answers[0]["known"].tolist() == [True] and answers[1]["unknown_neighbours"].tolist() == [0]


def test_the_printed_predict_command_fits_a_typed_model(typed, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    publish(typed.model, typed.graph, tmp_path / "my models")
    words = shlex.split(capsys.readouterr().out.splitlines()[1])
    files = dict(word.split("=") for word in words if "=" in word)
    nodes, edges = tables.as_new(typed.nodes, typed.edges, "paper", ["1", "2"])
    for name, table in {**nodes, **edges}.items():
        table.to_csv(files[name], index=False)
    assert "new-2," in command(*words[1:]).stdout


def test_predict_writes_a_probability_for_each_class(plain, arrivals, tmp_path):
    result = command(
        "predict", plain.version.parent, *write(tmp_path, *arrivals), "--out", tmp_path / "out.csv"
    )
    expected = plain.client.predict(*arrivals)[
        ["id", "label", "probability", "p_biology", "p_geology", "p_space"]
    ]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, check_dtype=False, atol=1e-6)
    assert "Wrote 3 predictions" in result.stdout


def test_predict_prints_stored_answers(typed):
    result = command("predict", typed.version, "--id", "3", "--id", "nobody", "--type", "author")
    known = typed.client.lookup(["3", "nobody"], "author").drop(columns="known").iloc[0]
    assert result.stdout.splitlines() == [",".join(known.index), ",".join(map(str, known)), "nobody,,,,,,"]
    assert result.stderr == "Unknown ids: 1, such as 'nobody'.\n"


def test_bad_arguments_are_explained(plain, arrivals, tmp_path):
    lacking = write(tmp_path, arrivals[0].drop(columns="title"), arrivals[1])
    for arguments, cause in [
        (["predict", plain.version], "Say what to predict"),
        (["predict", plain.version, *lacking], "nodes.csv.*title"),
        (["predict", plain.version, "--id", "7", "--type", "author"], "answers for the types"),
        (["export", tmp_path, tmp_path / "out"], "not a run folder"),
        (["export", tmp_path, tmp_path / "nodes.csv"], "this is a file"),
    ]:
        with pytest.raises(coalign.InputError, match=cause):
            command(*arguments)


def test_printed_predictions_are_escaped_as_in_a_file(plain, tmp_path):
    arguments = "predict", plain.version, "--id", "=1+1", "--id", "7"
    command(*arguments, "--out", tmp_path / "out.csv")
    assert command(*arguments).stdout == (tmp_path / "out.csv").read_text()
    assert "\n'=1+1," in command(*arguments).stdout


def test_predict_never_writes_over_an_input(plain, arrivals, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = write(tmp_path, *arrivals)
    (tmp_path / "soft.csv").symlink_to("nodes.csv")
    (tmp_path / "hard.csv").hardlink_to("edges.csv")
    (tmp_path / "served").symlink_to(plain.version.parent)
    for out in ("nodes.csv", f"../{tmp_path.name}/edges.csv", "absent/../nodes.csv", "soft.csv", "hard.csv"):
        with pytest.raises(coalign.InputError, match="would write over the input"):
            command("predict", plain.version, *inputs, "--out", out)
    with pytest.raises(coalign.InputError, match="would write over the input"):
        command("predict", plain.version, "--nodes", "node=soft.csv", "--out", "nodes.csv")
    for out in (plain.version / "saved_model.pb", "served/1/new.csv", "served/2"):
        with pytest.raises(coalign.InputError, match="inside an export"):
            command("predict", plain.version.parent, *inputs, "--out", out)


def test_newer_tables_that_lack_most_of_the_graph_are_refused(plain, arrivals, tmp_path):
    run = coalign.train(plain.graph, "gcn", updates=10, out=tmp_path / "run [1]*", verbose=False).folder
    export = "export", run, tmp_path / "m[1]"
    for given, flags, cause in [
        (arrivals, [], "0 of the run's 120 nodes"),
        (arrivals, ["--drop-unknown-edges"], "0 of the run's 120 nodes"),
        ((pd.concat([plain.nodes, arrivals[0]]), arrivals[1]), [], r"6 of the run's \d+ edges"),
    ]:
        with pytest.raises(coalign.InputError, match=f"{cause}.*--allow-shrink"):
            command(*export, *write(tmp_path, *given), *flags)
    assert not export[2].exists()
    with pytest.raises(coalign.InputError, match="would delete this"):
        command("export", run, run / "logs")
    command(
        *export, *write(tmp_path, plain.nodes[:40], plain.edges), "--drop-unknown-edges", "--allow-shrink"
    )
    assert coalign.Client(export[2]).lookup(["p39", "p40"])["known"].tolist() == [True, False]


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("papers", "papers"),
        ("a b/it's $(x); `y` [1]*", "it_s_x_y_1"),
        ('a,"b":c ', "a_b_c"),
        ("论文", "model"),
    ],
)
def test_the_serve_command_survives_the_shell_and_dockers_parser(tmp_path, folder, name):
    script = "docker() { printf '%s\\0' \"$@\"; }; " + serve_command(tmp_path / folder)
    words = subprocess.check_output(["sh", "-c", script], text=True).split("\0")[:-1]
    options = list(zip(words[2:-1:2], words[3:-1:2], strict=True))
    assert [value for flag, value in options if flag == "-p"] == [
        "127.0.0.1:8500:8500",
        "127.0.0.1:8501:8501",
    ]
    (mount,) = csv.reader([dict(options)["--mount"]])
    assert Path(mount.pop(1).removeprefix("source=")) == tmp_path / folder
    assert mount == ["type=bind", f"target=/models/{name}", "readonly"]
    assert (dict(options)["-e"], words[-1]) == (f"MODEL_NAME={name}", "tensorflow/serving")
