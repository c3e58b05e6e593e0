"""The run folder: what is in it, and when it may be written. No TensorFlow is needed to check one."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from tf_coalign.errors import InputError
from tf_coalign.files import STAGING_PREFIX, atomic

FORMAT = 1
MANIFEST, LOCK, CHECKPOINT, BEST = "run.json", ".lock", "checkpoint.npz", "best.keras"
# What a new run removes. Any other file in the folder is the user's.
RESULTS = (
    *(CHECKPOINT, BEST, "graph", "logs", "model.keras", "predictions.csv", "history.json", "metrics.json"),
    *("report.html", "wrong_edges.csv", "missing_edges.csv", "doubted_labels.csv"),
)
# Other tools write a run.json too. Ours starts like this, and if it is damaged, the stored graph tells.
MANIFEST_START = re.compile(rb'\{\s*"format": \d+,\s*"finished": \w+,\s*"inputs":')
GRAPH_FILES = ("graph/tables/tables.json", "graph/encoders/encoders.json")


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class RunFolder:
    """A run's files. The manifest is written first with the inputs, and last to say that the run is whole.

    The folder itself is never renamed, since it may be a mounted volume or the working directory.
    """

    path: Path

    def manifest(self) -> dict[str, Any]:
        """`format`, `finished`, and the `inputs` that a resumed run must share."""
        path = self.path / MANIFEST
        if not path.is_file():
            raise InputError(f"{self.path}: not a run folder, since it has no {MANIFEST}.")
        try:
            found = json.loads(path.read_text(encoding="utf-8"))
            if found["format"] <= FORMAT:
                return {**found, "finished": found["finished"], "inputs": dict(found["inputs"])}
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path}: the run folder is damaged: {error!r}") from error
        raise InputError(
            f"{self.path}: the run has format {found['format']}, and this release reads {FORMAT}. "
            "Upgrade tf-coalign."
        )

    def require_finished(self) -> None:
        if not self.manifest()["finished"]:
            raise InputError(f"{self.path}: this run did not finish. Repeat its train command with --resume.")

    def check(self, inputs: dict[str, Any], *, resume: bool, overwrite: bool) -> bool:
        """Refuses a folder that training must not write to. Returns whether it holds a run to continue."""
        if resume and overwrite:
            raise InputError("Pass --resume or --overwrite, not both.")
        self._require_usable()
        if overwrite or not (self.path / MANIFEST).exists():
            return False
        manifest = self.manifest()
        if not resume:
            unfinished = "an unfinished run. Pass --resume to continue it,"
            held = "a finished run. Pass" if manifest["finished"] else unfinished
            raise InputError(
                f"{self.path}: this folder holds {held} --overwrite to replace it, or name a new folder."
            )
        if changed := [key for key, value in inputs.items() if manifest["inputs"].get(key) != value]:
            raise InputError(
                f"{self.path}: cannot resume, because the run began with other {' and '.join(changed)}."
            )
        return True

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keeps other trainings out. If no run is there afterwards, the folders made for it go again."""
        self._require_usable()
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another training is writing to this folder.") from None
        try:
            with held:
                yield
        finally:
            if not (self.path / MANIFEST).exists():
                with suppress(OSError):
                    self._remove(LOCK)
                    for folder in made:
                        folder.rmdir()

    def start(self, inputs: dict[str, Any], write_graph: Callable[[Path], None]) -> None:
        """Begins a run. One that was there goes only once the new graph is on disk."""
        self._remove(f"{STAGING_PREFIX}*")
        with atomic(self.path / "graph") as draft:
            write_graph(draft)
            self._remove(CHECKPOINT)  # first, so that it is never taken for the new run's
            write_json(self.path / MANIFEST, {"format": FORMAT, "finished": False, "inputs": inputs})
            self._remove(*RESULTS)

    def finish(self) -> None:
        write_json(self.path / MANIFEST, {**self.manifest(), "finished": True})
        self._remove(CHECKPOINT, BEST, f"{STAGING_PREFIX}*")

    def discard(self) -> None:
        """Removes a run that cannot be continued."""
        self._remove(*RESULTS, MANIFEST)

    def _require_usable(self) -> None:
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest}: this is a file. Name a folder for the run.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest}: cannot write to this folder. Name another for the run.")
        visible = any(not entry.name.startswith(".") for entry in self.path.glob("*"))
        if visible and not self._holds_a_run():
            raise InputError(
                f"{self.path}: this folder holds other files, and is not a run. Name a new folder."
            )

    def _holds_a_run(self) -> bool:
        manifest = self.path / MANIFEST
        return manifest.is_file() and (
            any((self.path / name).is_file() for name in GRAPH_FILES)
            or bool(MANIFEST_START.match(manifest.read_bytes()))
        )

    def _remove(self, *patterns: str) -> None:
        for entry in [entry for pattern in patterns for entry in self.path.glob(pattern)]:
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
