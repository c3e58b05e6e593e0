import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from tf_coalign.encoders import paragraph_vectors as paragraph
from tf_coalign.encoders.base import from_scipy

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


def test_new_texts_land_with_their_topic(fit):
    _, encode = fit("doc2vec", TEXTS[:150])
    known, new = encode(TEXTS[:150]), encode(TEXTS[150:])
    assert known.shape == (150, 128)
    assert np.square(known).sum(axis=1).mean() == pytest.approx(1, abs=1e-4)
    assert LogisticRegression().fit(known, TOPICS[:150]).score(new, TOPICS[150:]) > 0.95
    # Other spellings of the same words miss the block's memory of its corpus, and are inferred alone.
    for row in range(3):
        np.testing.assert_allclose(encode([TEXTS[row].upper()])[0], known[row], atol=1e-5)


def test_the_seed_decides_and_the_row_order_does_not(fit, cache, monkeypatch):
    first = fit("doc2vec", TEXTS)[1](TEXTS)
    assert not np.allclose(fit("doc2vec", TEXTS, seed=1)[1](TEXTS), first, atol=0.01)
    monkeypatch.setenv("TF_COALIGN_CACHE", str(cache / "empty"))
    assert np.array_equal(fit("doc2vec", TEXTS[::-1])[1](TEXTS), first)


def test_a_second_run_neither_trains_nor_infers(fit, monkeypatch):
    first = fit("doc2vec", TEXTS)[1](TEXTS)
    monkeypatch.setattr(paragraph, "train", None)
    monkeypatch.setattr(paragraph, "infer", None)
    assert np.array_equal(fit("doc2vec", TEXTS)[1](TEXTS), first)


def test_a_damaged_cache_is_rebuilt(fit, cache):
    first = fit("doc2vec", TEXTS)[1](TEXTS)
    (entry,) = cache.rglob("*.npz")
    entry.write_bytes(entry.read_bytes()[:1000])
    assert np.array_equal(fit("doc2vec", TEXTS)[1](TEXTS), first)


@pytest.mark.parametrize("texts", [["a"], ["a", "a", ""], ["a", "b"], ["a b " * 8000, "c"]])
def test_degenerate_corpora_give_finite_vectors(fit, texts):
    assert np.isfinite(fit("doc2vec", texts)[1]([*texts, "a c"])).all()
