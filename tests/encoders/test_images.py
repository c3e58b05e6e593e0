import shutil
import sys

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from tests.optional import need
from tf_coalign.encoders import images
from tf_coalign.encoders.inputs import raw_values
from tf_coalign.errors import CoalignError, InputError

TEMPLE, FLOWER = map(str, sorted(load_sample_images().filenames))


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TF_COALIGN_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def describe(table):
    return lambda *paths: raw_values(table(x=("image", list(map(str, paths)))).columns["x"])


def test_real_photos(describe, fit, tmp_path):
    keras_hub = need("keras_hub")
    mirrored = [tmp_path / "temple.png", tmp_path / "flower.png"]
    for photo, path in zip([TEMPLE, FLOWER], mirrored, strict=True):
        Image.open(photo).transpose(Image.Transpose.FLIP_LEFT_RIGHT).resize((300, 200)).save(path)
    paths = [TEMPLE, FLOWER, *map(str, mirrored), ""]
    features = fit("image", paths)[1](paths)
    assert features.shape == (5, 512)
    assert not features[4].any()
    same_scene = np.tile(np.eye(2, dtype=bool), (2, 2))
    assert np.array_equal(features[:4] @ features[:4].T > 0, same_scene)

    # The network's own head recognises the descriptor, so pixels were scaled as it expects.
    head = keras_hub.models.ImageClassifier.from_preset(images.PRESET).output_dense
    bell_cote, palace = 442, 698  # ImageNet classes
    assert np.argmax(head(describe(TEMPLE))) in (bell_cote, palace)


def test_descriptors_are_cached_by_content(describe, tmp_path, monkeypatch):
    seen = []

    def mean_colour(pictures):
        seen.append(len(pictures))
        return np.pad(pictures.mean(axis=(1, 2)), [(0, 0), (0, images.WIDTH - 3)])

    monkeypatch.setattr(images, "_network", lambda: mean_colour)
    red, grey = tmp_path / "red.png", tmp_path / "grey.png"
    Image.new("RGBA", (9, 5), "red").save(red)
    Image.new("L", (1, 700), 64).save(grey)
    expected = [[255, 0, 0], [np.nan] * 3, [64] * 3, [255, 0, 0]]
    np.testing.assert_array_equal(describe(red, "", grey, red)[:, :3], expected)
    shutil.copy(grey, red)
    np.testing.assert_array_equal(describe(red)[:, :3], [[64] * 3])
    assert seen == [2]
    monkeypatch.setenv("TF_COALIGN_CACHE", str(red / "cache"))  # cannot be made
    np.testing.assert_array_equal(describe(red)[:, :3], [[64] * 3])


@pytest.mark.parametrize("damage", ["absent", "text", "cut short"])
def test_an_unreadable_image_is_named(describe, tmp_path, damage):
    path = tmp_path / "broken.jpg"
    if damage != "absent":
        content = shutil.copy(TEMPLE, path).read_bytes()
        path.write_bytes(b"hello" if damage == "text" else content[:20_000])
    with pytest.raises(InputError, match=r"Cannot read the image .*broken\.jpg"):
        describe(path)


def test_a_missing_extra_names_its_install_command(describe, monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)
    images._network.cache_clear()
    with pytest.raises(CoalignError, match=r'pip install "\.\[images\]"'):
        describe(TEMPLE)
