"""`tf-coalign export` and `tf-coalign predict`."""

import json
import shlex

import pandas as pd
import pytest
from typer.testing import CliRunner

import tf_coalign as coalign
from tests.serving import tables
from tf_coalign.cli import app
from tf_coalign.cli.export import publish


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

    first, second = coalign.Client(folder / "1"), coalign.Client(folder)
    pd.testing.assert_frame_equal(first.lookup(plain.nodes["id"]).iloc[:, :3], run.predictions(), atol=1e-5)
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


def test_predict_writes_three_columns(plain, arrivals, tmp_path):
    result = command(
        "predict", plain.version.parent, *write(tmp_path, *arrivals), "--out", tmp_path / "out.csv"
    )
    expected = plain.client.predict(*arrivals)[["id", "label", "probability"]]
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected, check_dtype=False, atol=1e-6)
    assert "Wrote 3 predictions" in result.stdout


def test_predict_prints_stored_answers(typed):
    result = command("predict", typed.version, "--id", "3", "--id", "nobody", "--type", "author")
    known = typed.client.lookup("3", "author").iloc[0]
    assert result.stdout.splitlines() == [
        "id,label,probability",
        f"3,{known.label},{known.probability!s}",
        "nobody,,",
    ]
    assert result.stderr == "Unknown ids: 1, such as 'nobody'.\n"


def test_bad_arguments_are_explained(plain, arrivals, tmp_path):
    lacking = write(tmp_path, arrivals[0].drop(columns="title"), arrivals[1])
    for arguments, cause in [
        (["predict", plain.version], "Say what to predict"),
        (["predict", plain.version, *lacking], "nodes.csv.*title"),
        (["predict", plain.version, "--id", "7", "--type", "author"], "answers for the types"),
        (["export", tmp_path, tmp_path / "out"], "not a run folder"),
        (["export", tmp_path, tmp_path / "nodes.csv"], "this is a file"),
        (["export", tmp_path, tmp_path / "out", *lacking[2:]], "Pass --nodes"),
    ]:
        with pytest.raises(coalign.InputError, match=cause):
            command(*arguments)
