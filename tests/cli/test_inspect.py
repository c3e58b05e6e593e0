"""`tf-coalign inspect`, on synthetic tables."""

import json
import subprocess
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from tf_coalign.cli import app
from tf_coalign.cli.inputs import Input
from tf_coalign.io.options import ReadOptions


@pytest.fixture
def sales(tmp_path):
    rows = np.arange(60)
    table = {
        "shop": [f"s{row % 11}" for row in rows],
        "price": rows / 7,
        "y": np.where(rows % 2, "sold", "kept"),
    }
    pd.DataFrame(table).to_csv(tmp_path / "sales.csv", index=False)
    return str(tmp_path / "sales.csv")


def test_json_without_tensorflow(sales):
    code = "import sys; from tf_coalign.cli import app; app(standalone_mode=False)"
    code += "; assert 'tensorflow' not in sys.modules"
    words = ["inspect", "--nodes", sales, "--link", "shop", "--label", "y", "--json"]
    found = json.loads(subprocess.check_output([sys.executable, "-c", code, *words]))
    assert "rows are numbered" in found.pop("notes")[0]
    assert found == {
        "nodes": {"node": 60, "shop": 11},
        "edges": {"node:shop:shop": 60},
        "columns": {"shop": "category", "price": "number"},
        "task": "classification",
        "classes": ["kept", "sold"],
        "split": {"train": 36, "val": 12, "test": 12},
    }


def test_without_a_label_it_suggests_options(sales):
    output = CliRunner().invoke(app, ["inspect", "--nodes", sales], catch_exceptions=False).output
    assert "--link shop: its rows share 11 values" in output
    assert "y (2 values)" in output and "Split" not in output


def test_the_command_and_python_have_the_same_options():
    command, python = ({field.name for field in fields(options)} for options in (Input, ReadOptions))
    assert python - command == {"kinds", "header"}
    assert command - python == {
        "nodes",
        "edges",
        "dataset",
        "venues",
        "kind",
        "no_header",
        "directed_relation",
    }
