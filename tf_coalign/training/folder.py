"""The run folder: its files, when it may be written, and how a new run replaces one. No TensorFlow.

`run.json`, the manifest, is written first with the run's inputs, and last to say that the run has finished.

A run that is to replace a finished one is trained in the subfolder `.new-run`, which is a run folder itself.
The moment its manifest says that it has finished, readers read it in place of the old run. Its files are then
linked into the outer folder, and the subfolder is removed. So one whole run can be read at every moment. The
outer folder is never renamed, since it may be a mounted volume or the working directory.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from tf_coalign.errors import InputError
from tf_coalign.files import STAGING_PREFIX, atomic, is_within, link_or_copy, remove, staging

FORMAT = 2
MANIFEST, LOCK, CHECKPOINT, BEST = "run.json", ".lock", "checkpoint.npz", "best.keras"
REPLACEMENT = ".new-run"
# What a new run removes. Any other file in the folder is the user's.
RESULTS = (
    *(CHECKPOINT, BEST, "graph", "logs", "model.keras", "predictions.csv", "history.json", "metrics.json"),
    *("report.html", "wrong_edges.csv", "missing_edges.csv", "doubted_labels.csv"),
)
# Other tools write a run.json too. Ours is known by its start or, if it is damaged, by the stored graph.
MANIFEST_START = re.compile(rb'\{\s*"format": \d+,\s*"finished": \w+,\s*"inputs":')
GRAPH_FILES = ("graph/tables/tables.json", "graph/encoders/encoders.json")


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as draft:
        draft.write_text(json.dumps(content, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


@dataclass(frozen=True)
class RunFolder:
    """Reads and writes the run in `path`.

    A reader calls `read`. A training holds `claim`, calls `check` and `start`, keeps its checkpoints and
    curves in `workspace`, and ends with `finishing` or `discard`.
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
        if not self.read(lambda path: RunFolder(path).manifest()["finished"]):
            raise InputError(f"{self.path}: this run did not finish. Repeat its train command with --resume.")

    def read[T](self, load: Callable[[Path], T]) -> T:
        """Calls `load` on the folder with the run's files, and again if they were replaced meanwhile."""
        while True:
            before = self.revision()
            try:
                loaded = load(before[0])
            except InputError, OSError:
                if self.revision() == before:
                    raise
            else:
                if self.revision() == before:
                    return loaded

    def revision(self) -> tuple[Path, tuple[int, int] | None]:
        """The folder to read, and its manifest's identity. It changes before any of the run's files does."""
        path = self._replacement.path if self._replacement._finished() else self.path
        with suppress(OSError):
            stat = (path / MANIFEST).stat()
            return path, (stat.st_ino, stat.st_mtime_ns)
        return path, None

    def check(self, inputs: dict[str, Any], *, resume: bool, overwrite: bool) -> RunFolder | None:
        """Refuses a folder that training must not write to. Returns the run to continue, if there is one."""
        if resume and overwrite:
            raise InputError("Pass --resume or --overwrite, not both.")
        self._require_usable()
        if overwrite or not (self.path / MANIFEST).exists():
            return None
        newest = RunFolder(self.workspace)
        manifest = newest.manifest()
        if not resume:
            unfinished = "an unfinished run. Pass --resume to continue it,"
            held = "a finished run. Pass" if manifest["finished"] else unfinished
            held = "a finished run and " * (not manifest["finished"] and bool(self._finished())) + held
            raise InputError(
                f"{self.path}: this folder holds {held} --overwrite to replace it, or name a new folder."
            )
        if not (changed := newest._changed(inputs)):
            return newest
        if not manifest["finished"] and self._finished() and not self._changed(inputs):
            return self  # the command is that of the finished run, not of its unfinished replacement
        raise InputError(
            f"{self.path}: cannot resume, because the run began with other {' and '.join(changed)}."
        )

    def require_outside(self, paths: Iterable[str | Path]) -> None:
        """Refuses inputs and exports that lie among the files that a new run would remove."""
        for path in paths:
            if any(is_within(path, self.path / name) for name in (*RESULTS, MANIFEST, REPLACEMENT)):
                raise InputError(
                    f"{path}: a new run in {self.path} would delete this. Keep it somewhere else."
                )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Locks other trainings out. If no run is there afterwards, removes the folders that it made."""
        self._require_usable()
        made = [folder for folder in (self.path, *self.path.parents) if not folder.exists()]
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(self.path / LOCK).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(f"{self.path}: another training is writing to this folder.") from None
        try:
            with held:
                self._tidy()
                yield
        finally:
            if not (self.path / MANIFEST).exists():
                with suppress(OSError):
                    self._remove(LOCK)
                    for folder in made:
                        folder.rmdir()

    @property
    def workspace(self) -> Path:
        """Where the newest run keeps its files: this folder, or the subfolder of a replacement."""
        return self._replacement.path if (self._replacement.path / MANIFEST).exists() else self.path

    def start(self, inputs: dict[str, Any], write_graph: Callable[[Path], None]) -> None:
        """Begins a run. An unfinished one is dropped. Any other stays until the new one has finished."""
        in_place = not (self.path / MANIFEST).exists() or self._finished() is False
        if in_place:
            self._remove(REPLACEMENT)
        new = self if in_place else self._replacement
        new._remove(CHECKPOINT)  # first, so that it is never taken for the new run's
        new._write_manifest(inputs, finished=False)
        new._remove(*RESULTS)
        with atomic(new.path / "graph") as draft:
            write_graph(draft)

    @contextmanager
    def finishing(self) -> Iterator[Path]:
        """Yields a folder for the results. If the block succeeds, they join the run, which is then finished.

        That folder has the run folder's name, which the report takes for its title.
        """
        new = RunFolder(self.workspace)
        with staging(new.path) as scratch:
            results = scratch / (self.path.resolve().name or "run")
            results.mkdir()
            yield results
            for entry in list(results.iterdir()):
                remove(new.path / entry.name)
                entry.replace(new.path / entry.name)
        new._write_manifest(new.manifest()["inputs"], finished=True)
        self._tidy()

    def discard(self) -> None:
        """Removes a new run that cannot be continued. The run that it was to replace stays."""
        self._remove(*((*RESULTS, MANIFEST) if self.workspace == self.path else [REPLACEMENT]))

    @property
    def _replacement(self) -> RunFolder:
        return RunFolder(self.path / REPLACEMENT)

    def _finished(self) -> bool | None:
        """None if there is no manifest that this release can read."""
        with suppress(InputError, OSError):
            return bool(self.manifest()["finished"])
        return None

    def _changed(self, inputs: dict[str, Any]) -> list[str]:
        stored = self.manifest()["inputs"]
        return [key for key, value in inputs.items() if stored.get(key) != value]

    def _write_manifest(self, inputs: dict[str, Any], *, finished: bool) -> None:
        write_json(self.path / MANIFEST, {"format": FORMAT, "finished": finished, "inputs": inputs})

    def _tidy(self) -> None:
        """Moves a finished replacement in, and removes leftovers. After a kill, it can simply run again."""
        if (new := self._replacement)._finished():
            inputs = new.manifest()["inputs"]
            names = [entry.name for entry in new.path.glob("[!.]*") if entry.name != MANIFEST]
            self._write_manifest(inputs, finished=False)
            self._remove(*RESULTS, *names)  # all of the old files before any new one appears
            for name in names:
                with atomic(self.path / name) as draft:
                    link_or_copy(new.path / name, draft)
            self._write_manifest(inputs, finished=True)
        if new._finished() is not False:  # only an unfinished replacement is still needed
            self._remove(REPLACEMENT)
        if self._finished():
            self._remove(CHECKPOINT, BEST)
        for leftover in list(self.path.glob(f"{STAGING_PREFIX}*")):
            remove(leftover)

    def _require_usable(self) -> None:
        nearest = next(folder for folder in (self.path, *self.path.parents) if folder.exists())
        if not nearest.is_dir():
            raise InputError(f"{nearest}: this is a file. Name a folder for the run.")
        if not os.access(nearest, os.W_OK):
            raise InputError(f"{nearest}: cannot write to this folder. Name another for the run.")
        if any(self.path.glob("[!.]*")) and not self._holds_a_run():
            raise InputError(
                f"{self.path}: this folder holds other files, and is not a run. Name a new folder."
            )

    def _holds_a_run(self) -> bool:
        manifest = self.path / MANIFEST
        return manifest.is_file() and (
            any((self.path / name).is_file() for name in GRAPH_FILES)
            or bool(MANIFEST_START.match(manifest.read_bytes()))
        )

    def _remove(self, *names: str) -> None:
        for name in names:
            if name == REPLACEMENT:
                remove(self._replacement.path / MANIFEST)  # first, so that nobody reads a part of it
            remove(self.path / name)
