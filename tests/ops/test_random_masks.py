import numpy as np
import pytest
import tensorflow as tf

from tf_coalign.ops.random_masks import RandomMasks


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_keeps_its_share_and_the_mean(rate):
    dropped = RandomMasks(3, 7).drop(tf.ones([1000, 200]), rate).numpy()
    assert (dropped == 0).mean() == pytest.approx(rate, abs=0.005)
    assert dropped.mean() == pytest.approx(1, abs=0.02)


def test_masks_are_independent_across_rows_columns_calls_and_steps():
    ones, noise = tf.ones([2000, 64]), RandomMasks(0, 1)
    first, second, next_step = (
        source.drop(ones, 0.5).numpy() for source in (noise, noise, RandomMasks(0, 2))
    )
    for a, b in [(first, second), (first, next_step), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]:
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.015
    np.testing.assert_array_equal(first, RandomMasks(0, 1).drop(ones, 0.5))


def test_whole_rows_go_together_and_no_key_drops_nothing():
    ones = tf.ones([100, 8])
    assert set(RandomMasks(1).drop(ones, 0.5, whole_rows=True).numpy().sum(axis=1)) == {0, 16}
    np.testing.assert_array_equal(RandomMasks().drop(ones, 0.5), ones)


def test_integers_cover_their_range_evenly():
    np.testing.assert_allclose(np.bincount(RandomMasks(5).integers(70_000, 7)), [10_000] * 7, rtol=0.04)
