"""Which folders count as a run's."""

import shutil
from pathlib import Path

import pytest

from tf_coalign.errors import InputError
from tf_coalign.training.folder import RunFolder


@pytest.mark.parametrize("manifest", ['{"tool": "other"}', '{"format": 1, "finished": true}', "[]", ""])
def test_another_tools_run_is_not_replaced(tmp_path, manifest):
    (tmp_path / "run.json").write_text(manifest)
    (tmp_path / "logs").mkdir()
    with pytest.raises(InputError, match="holds other files"):
        RunFolder(tmp_path).check({}, resume=False, overwrite=True)


@pytest.mark.parametrize("damage", ["manifest", "graph"])
def test_a_damaged_run_can_be_replaced(tmp_path, damage):
    shutil.unpack_archive(Path(__file__).parents[1] / "formats" / "1.zip", tmp_path)
    if damage == "manifest":
        (tmp_path / "run" / "run.json").write_bytes(b"\0\xff")
    else:
        shutil.rmtree(tmp_path / "run" / "graph")
    assert not RunFolder(tmp_path / "run").check({}, resume=False, overwrite=True)
