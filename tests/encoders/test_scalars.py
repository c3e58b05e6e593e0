import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from tf_coalign.encoders import categories
from tf_coalign.encoders.dates import parse_days


def test_numbers_follow_the_formula(fit):
    values = np.array([1, 2, 4, 8, 100.0])
    _, encode = fit("number", values)
    squashed = np.arcsinh((values - 4) / 3)
    np.testing.assert_allclose(encode(values)[:, 0], (squashed - squashed.mean()) / squashed.std(), atol=1e-6)


def test_a_missing_number_is_filled_and_flagged(fit):
    encoder, encode = fit("number", [2001, np.nan, 2003])
    assert encoder.names == ["x", "x (missing)"]
    np.testing.assert_allclose(encode([2001, np.nan, 2003, np.inf]), [[-1, 0], [0, 1], [1, 0], [0, 1]])


def test_an_outlier_does_not_flatten_the_other_numbers(fit):
    values = np.append(np.random.default_rng(0).normal(size=999), 1e12)
    _, encode = fit("number", values)
    assert encode(values[:-1]).std() > 0.6
    assert encode([1e12, 1.7e308, -1.7e308]).ravel().tolist() == [5, 5, -5]


@pytest.mark.parametrize("values", [[0] * 9 + [1], [1e18, 1e18 + 256], [1e-300, 3e-300], [-1e308, 0, 1e308]])
def test_awkward_numbers_get_unit_variance(fit, values):
    _, encode = fit("number", values)
    assert encode(values).std() == pytest.approx(1)


@pytest.mark.parametrize("values", [[0.1] * 3, [np.nan] * 3])
def test_a_column_that_never_varied_scores_zero(fit, values):
    _, encode = fit("number", values)
    assert not encode([0.1, 7, np.nan])[:, 0].any()


def test_new_and_missing_categories_share_a_slot(fit):
    encoder, encode = fit("category", ["US", "us", "é/x", "US", ""])
    features = encode(["US", "us", "é/x", "FR", ""])
    assert features.sum(axis=1).tolist() == [1] * 5
    names = [encoder.names[index] for index in features.argmax(axis=1)]
    assert names == ["x=US", "x=us", "x=é/x", "x (other)", "x (other)"]


def test_rare_categories_are_dropped_and_the_rest_capped(fit, monkeypatch):
    values = ["a"] * 100 + ["b"] * 2 + ["c"]
    assert sorted(fit("category", values)[0].names) == ["x (other)", "x=a", "x=b"]
    monkeypatch.setattr(categories, "MAX_CATEGORIES", 1)
    assert fit("category", values)[0].names == ["x=a", "x (other)"]


@given(st.lists(st.datetimes(), min_size=1))
def test_dates_parse_as_in_numpy(moments):
    expected = np.array(moments, "datetime64[us]").astype(np.int64) / 86400e6
    days = parse_days(tf.constant([moment.isoformat() for moment in moments]))
    np.testing.assert_allclose(days, expected, rtol=0, atol=1e-8)


def test_other_spellings_of_one_moment():
    spellings = ["2000-02-29", " 2000-02-29 00:00 ", "2000-02-29T00:00:00Z", "2000-02-29T05:30+05:30"]
    spellings += ["2000-02-28T20:30:00-0330", "2000-02-28T23:00-01"]
    assert parse_days(tf.constant(spellings)).numpy().tolist() == [11016] * 6


def test_what_is_no_date_is_missing():
    bad = ["", "soon", "1900-02-29", "2001-04-31", "2001-13-01", "2001-01-01T24:00", "٢٠٠١-01-01", b"\xff"]
    assert np.isnan(parse_days(tf.constant(bad))).all()


def test_dates_have_a_trend_and_cycles(fit):
    dates = pd.date_range("2000-01-01", periods=2800).strftime("%Y-%m-%dT%H:%M:%S")
    encoder, encode = fit("date", dates)
    features = pd.DataFrame(encode(dates), columns=encoder.names)
    assert (np.diff(features["x"]) > 0).all()
    days = 10957 + np.arange(2800)
    for name, wave in [("week sine", np.sin(2 * np.pi * days / 7)), ("year cosine", np.cos(days / 58.13015))]:
        np.testing.assert_allclose(features[f"x ({name})"], (wave - wave.mean()) / 6**0.5, atol=1e-4)
    assert (features**2).sum(axis=1).mean() == pytest.approx(1, abs=0.01)
    assert not encode([""]).any()
