"""The `image` kind: files as CNN descriptors. The network runs on the caller's side, never in an export."""

import io
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from tf_coalign.encoders.cache import cache_path, read_cached, write_cached
from tf_coalign.encoders.hub import download
from tf_coalign.encoders.vectors import DenseEncoder
from tf_coalign.errors import CoalignError, InputError

PRESET = "hf://timm/resnet18.a1_in1k"
WIDTH = 512
SIDE = 224  # pixels
BATCH = 16


class ImageEncoder(DenseEncoder):
    """The descriptor of each image, standardised."""

    @staticmethod
    def read_files(paths: NDArray[Any]) -> NDArray[np.float32]:
        return describe_images(paths)


def describe_images(paths: NDArray[Any]) -> NDArray[np.float32]:
    """The network's last feature map, averaged over positions: `[paths, WIDTH]`, NaN for an empty path."""
    rows, distinct = pd.factorize(paths)
    descriptors = np.full((len(distinct), WIDTH), np.nan, np.float32)
    named = np.flatnonzero(distinct != "")
    for start in range(0, len(named), BATCH):
        batch = named[start : start + BATCH]
        descriptors[batch] = _describe(distinct[batch])
    return descriptors[rows]


def _describe(paths: Sequence[str]) -> list[NDArray[np.float32]]:
    """One batch. The cache goes by a file's content, so a moved file is found and an edited one is not."""
    entries, found, pictures = [], {}, {}
    for path in paths:
        try:
            content = Path(path).read_bytes()
            entries.append(entry := cache_path("images", f"{PRESET} {SIDE}".encode(), content))
            if arrays := read_cached(entry):
                found[entry] = arrays["descriptor"]
            else:
                pictures[entry] = _decode(content)
        except UnidentifiedImageError as error:
            raise InputError(f"Cannot read the image {path}: it is in no known image format.") from error
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the image {path}: {error}") from error
    if pictures:
        for entry, descriptor in zip(pictures, _network()(np.stack(list(pictures.values()))), strict=True):
            write_cached(entry, {"descriptor": descriptor})
            found[entry] = descriptor
    return [found[entry] for entry in entries]


def _decode(content: bytes) -> NDArray[np.float32]:
    """The central square, upright, as RGB `[SIDE, SIDE, 3]` from 0 to 255."""
    with Image.open(io.BytesIO(content)) as image:
        upright = ImageOps.exif_transpose(image).convert("RGB")
        return np.asarray(ImageOps.fit(upright, (SIDE, SIDE)), np.float32)


@cache
def _network() -> Callable[[NDArray[np.float32]], NDArray[np.float32]]:
    try:
        import keras_hub

        folder = str(download(PRESET.removeprefix("hf://")))
        normalise = keras_hub.layers.ImageConverter.from_preset(folder, image_size=None)
        backbone = keras_hub.models.Backbone.from_preset(folder)
    except ImportError as error:
        raise CoalignError(
            f'Image columns need the images extra: pip install ".[images]" ({error})'
        ) from error
    except (OSError, ValueError) as error:
        raise CoalignError(f"Cannot load the image network {PRESET}: {error}") from error
    return lambda pictures: backbone.predict_on_batch(normalise(pictures)).mean(axis=(1, 2))
