"""Pretrained networks from Hugging Face, as local folders that KerasHub can load."""

import logging
import os
from contextlib import suppress
from pathlib import Path

from tf_coalign.arrays import writable_folder

# Configuration, vocabulary and one copy of the weights: a repository often has them in five formats.
_WANTED = ["*.json", "*.txt", "*.model", "model*.safetensors", "*.weights.h5", "assets/*"]
_UNWANTED = ["onnx/*", "openvino/*", "train*"]


def download(repository: str, revision: str | None = None) -> Path:
    """The repository's folder in Hugging Face's cache, which is named after its commit.

    Without a network, or for a commit that was fetched before, the cache alone answers.
    """
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def snapshot(cache: Path, *, offline: bool = False) -> Path:
        with disable_progress_bars():  # which would appear at every run, with nothing to fetch
            folder = snapshot_download(
                repository,
                revision=revision,
                cache_dir=cache,
                local_files_only=offline,
                allow_patterns=_WANTED,
                ignore_patterns=_UNWANTED,
            )
        return Path(folder)

    usual, logger = Path(constants.HF_HUB_CACHE), logging.getLogger("huggingface_hub")
    level = logger.level
    if "HF_HUB_VERBOSITY" not in os.environ:
        logger.setLevel(logging.ERROR)  # it advises every anonymous user to log in
    try:
        if (cache := writable_folder(usual)) != usual:
            with suppress(OSError):
                return snapshot(usual, offline=True)
        return snapshot(cache)
    finally:
        logger.setLevel(level)
