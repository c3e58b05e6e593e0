import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tf_coalign.encoders import fit_encoders, load_encoders, save_encoders
from tf_coalign.encoders import paragraph_vectors as paragraph
from tf_coalign.encoders.base import from_scipy
from tf_coalign.errors import InputError

_RNG = np.random.default_rng(0)
TOPICS = _RNG.integers(0, 4, 200)
TEXTS = [" ".join(f"w{word}" for word in 30 * topic + _RNG.integers(0, 40, 8)) for topic in TOPICS]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_COALIGN_CACHE", str(tmp_path))
    monkeypatch.setattr(paragraph, "EPOCHS", (10, 30))
    return tmp_path


def test_inference_equals_a_float64_version_and_lowers_the_loss():
    rng = np.random.default_rng(0)
    words, noise, start = (rng.normal(size=shape).astype("f") for shape in [(6, 8), (5, 8), 8])
    keep = rng.uniform(0.2, 1, 6).astype("f")
    counts = np.array([[2, 0, 1, 0, 0, 1], [0, 1, 0, 0, 0, 0], [0] * 6], "f")
    found = paragraph.infer(
        from_scipy(sp.csr_array(counts)), words=words, keep=keep, noise=noise, start=start
    )

    signed = np.vstack([-words, noise]).astype(float)
    for row in range(2):
        weights = np.append(counts[row] * keep / (counts[row] @ keep), np.full(5, paragraph.NEGATIVES / 5))
        path = [start]
        for _ in range(paragraph.STEPS):
            gradient = (weights * expit(signed @ path[-1])) @ signed
            path.append(
                path[-1] - 4 * (gradient @ gradient) / (weights @ (signed @ gradient) ** 2) * gradient
            )
        np.testing.assert_allclose(found[row], path[-1], atol=1e-5)
        assert (np.diff([weights @ np.logaddexp(0, signed @ vector) for vector in path]) < 0).all()
    assert np.isnan(found[2]).all()


def test_new_texts_land_with_their_topic(gensim, fit):
    _, encode = fit("doc2vec", TEXTS[:150])
    known, new = encode(TEXTS[:150]), encode(TEXTS[150:])
    assert known.shape == (150, 128)
    assert np.square(known).sum(axis=1).mean() == pytest.approx(1, abs=1e-4)
    assert LogisticRegression().fit(known, TOPICS[:150]).score(new, TOPICS[150:]) > 0.95
    for row in range(3):
        np.testing.assert_allclose(encode([TEXTS[row].upper()])[0], known[row], atol=1e-5)


def test_the_seed_decides_and_the_row_order_does_not(gensim, fit, cache, monkeypatch):
    first = fit("doc2vec", TEXTS)[1](TEXTS)
    assert not np.allclose(fit("doc2vec", TEXTS, seed=1)[1](TEXTS), first, atol=0.01)
    monkeypatch.setenv("TF_COALIGN_CACHE", str(cache / "empty"))
    assert np.array_equal(fit("doc2vec", TEXTS[::-1])[1](TEXTS), first)


def test_a_second_run_neither_trains_nor_infers(gensim, table, monkeypatch):
    nodes = table(x=("doc2vec", TEXTS))
    first = fit_encoders({"node": nodes})["node"].transform(nodes)
    monkeypatch.setattr(paragraph, "train", None)
    monkeypatch.setattr(paragraph, "infer", None)
    assert np.array_equal(fit_encoders({"node": nodes})["node"].transform(nodes), first)


def test_a_damaged_cache_is_rebuilt(gensim, fit, cache):
    first = fit("doc2vec", TEXTS)[1](TEXTS)
    (entry,) = cache.rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:1000])
    assert np.array_equal(fit("doc2vec", TEXTS)[1](TEXTS), first)


def test_a_cache_that_cannot_be_written_is_done_without(gensim, fit, cache, monkeypatch):
    first = fit("doc2vec", TEXTS)[1](TEXTS)
    (cache / "file").touch()  # no folder can be made below a file, not even by root
    monkeypatch.setenv("TF_COALIGN_CACHE", str(cache / "file" / "cache"))
    assert np.array_equal(fit("doc2vec", TEXTS)[1](TEXTS), first)


WITHOUT_GENSIM = """
import runpy, sys
sys.modules["gensim"] = None
try:
    runpy.run_module("tf_coalign", run_name="__main__")
finally:
    print("TensorFlow was imported:", "tensorflow" in sys.modules)
"""


@pytest.mark.parametrize("source", ["files", "aminer"])
def test_training_without_gensim_stops_at_once(fresh_python, example_files, tmp_path, source):
    files = ["--nodes", example_files[0], "--label", "topic", "--kind", "title=doc2vec"]
    options = files if source == "files" else ["--dataset", "aminer"]
    done = fresh_python("-c", WITHOUT_GENSIM, "train", *options, "--out", tmp_path / "run")
    assert done.returncode
    assert "python -m tf_coalign.build_gensim" in done.stderr
    assert "Traceback" not in done.stderr
    assert "TensorFlow was imported: False" in done.stdout


def test_stored_encoders_open_and_export_without_gensim(gensim, fit, hide, table, serve, tmp_path):
    encoder, encode = fit("doc2vec", TEXTS)
    save_encoders({"node": encoder}, tmp_path)
    hide("gensim")
    loaded = load_encoders(tmp_path)["node"]
    np.testing.assert_array_equal(loaded.transform(table(x=("doc2vec", TEXTS))), encode(TEXTS))
    np.testing.assert_allclose(serve(loaded)(x=TEXTS)["features"], encode(TEXTS), atol=1e-5)
    with pytest.raises(InputError, match=r"python -m tf_coalign\.build_gensim"):
        fit("doc2vec", TEXTS)


@pytest.mark.parametrize("texts", [["a"], ["a", "a", ""], ["a", "b"], ["a b " * 8000, "c"]])
def test_degenerate_corpora_give_finite_vectors(gensim, fit, texts):
    assert np.isfinite(fit("doc2vec", texts)[1]([*texts, "a c"])).all()
