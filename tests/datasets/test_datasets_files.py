"""Finding, downloading, checking and unpickling files. Downloads go only to a server on the loopback."""

import hashlib
import os
import pickle
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign.datasets import load_named
from tf_coalign.datasets.downloads import SOURCES, Source, fetch
from tf_coalign.datasets.planetoid import read_pickle
from tf_coalign.errors import InputError

CONTENT = b"0\t1\n"


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A file that is served from `tmp_path / "served"`, with an empty data folder and an empty cache."""
    for name in ("served", "local/set"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "served/edges.txt").write_bytes(CONTENT)
    monkeypatch.setenv("TF_COALIGN_DATA", str(tmp_path / "local"))
    monkeypatch.setenv("TF_COALIGN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}/edges.txt"
        yield Source("set/edges.txt", hashlib.sha256(CONTENT).hexdigest(), address)
        server.shutdown()


def test_a_local_file_is_used_in_place(source, tmp_path):
    local = tmp_path / "local/set/edges.txt"
    local.write_bytes(CONTENT)
    assert fetch(source) == local
    assert not (tmp_path / "cache").exists()


def test_a_missing_file_is_downloaded_once_into_the_cache(source, tmp_path):
    path = fetch(source)
    assert (path, path.read_bytes()) == (tmp_path / "cache/data/set/edges.txt", CONTENT)
    assert not list((tmp_path / "local/set").iterdir())
    (tmp_path / "served/edges.txt").unlink()
    assert fetch(source) == path


def test_a_cache_that_cannot_be_written_is_done_without(source, tmp_path):
    (tmp_path / "cache").touch()  # no folder can be made below a file, not even by root
    assert fetch(source).read_bytes() == CONTENT


def test_a_damaged_cached_file_is_downloaded_again(source, monkeypatch):
    monkeypatch.delenv("TF_COALIGN_DATA")
    fetch(source).write_bytes(b"0")
    assert fetch(source).read_bytes() == CONTENT


def test_a_damaged_local_file_is_named_and_left_alone(source, tmp_path):
    local = tmp_path / "local/set/edges.txt"
    local.write_bytes(b"0")
    with pytest.raises(InputError, match=r"edges\.txt: damaged: its SHA-256"):
        fetch(source)
    assert local.read_bytes() == b"0"


def test_a_folder_in_place_of_a_file(source, tmp_path):
    (tmp_path / "local/set/edges.txt").mkdir()
    with pytest.raises(InputError, match=r"edges\.txt: cannot be read"):
        fetch(source)


def test_a_damaged_download_is_not_kept(source, tmp_path):
    (tmp_path / "served/edges.txt").write_bytes(b"0")
    with pytest.raises(InputError, match=r"set/edges\.txt: not found.*download.*is damaged"):
        fetch(source)
    assert not list((tmp_path / "cache/data/set").iterdir())


def test_a_failed_download_says_what_to_do(source, tmp_path):
    (tmp_path / "served/edges.txt").unlink()
    with pytest.raises(InputError, match=r"set/edges\.txt: not found.*failed: 404.*put a copy"):
        fetch(source)


def test_a_data_set_reports_its_damaged_file(source, tmp_path, monkeypatch):
    for path, known in SOURCES.items():
        monkeypatch.setitem(SOURCES, path, known._replace(address=source.address))
    (tmp_path / "local/planetoid").mkdir()
    (tmp_path / "local/planetoid/ind.cora.y").write_bytes(b"cut short")
    with pytest.raises(InputError, match=r"ind\.cora\.y: damaged"):
        load_named("cora")


class MakesFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_runs_no_code(tmp_path, protocol):
    path = tmp_path / "ind.cora.x"
    path.write_bytes(pickle.dumps([MakesFolder(tmp_path / "ran")], protocol))
    with pytest.raises(InputError, match=r"ind\.cora\.x: not a Planetoid file.*mkdir, which is not allowed"):
        read_pickle(path)
    assert not (tmp_path / "ran").exists()


@given(st.data())
def test_a_cut_pickle_is_an_input_error(tmp_path, data):
    whole, path = pickle.dumps({0: [1, 2], 1: [0]}, 2), tmp_path / "ind.cora.graph"
    path.write_bytes(whole)
    assert read_pickle(path) == {0: [1, 2], 1: [0]}
    path.write_bytes(whole[: data.draw(st.integers(0, len(whole) - 1))])
    with pytest.raises(InputError, match=r"ind\.cora\.graph: not a Planetoid file"):
        read_pickle(path)
