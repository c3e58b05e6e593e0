"""What follows each epoch of a search: progress, curves, checkpoints, and a Ctrl-C that loses nothing."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
from rich.console import Console
from rich.progress import Progress

from tf_coalign.training.board import Curves
from tf_coalign.training.checkpoint import save_checkpoint
from tf_coalign.training.fitting import Fitter, finished_model
from tf_coalign.training.folder import BEST, CHECKPOINT
from tf_coalign.training.model_file import save_model
from tf_coalign.training.trials import Trial

CHECKPOINT_SECONDS = 15.0
LINE_SECONDS = 20.0  # between the lines of progress where there is no terminal


class ProgressDisplay:
    """A bar on a terminal or in a notebook, and otherwise a line now and then."""

    def __init__(self, metric: str, *, verbose: bool) -> None:
        self.metric, self.console, self.printed = metric, Console(stderr=True), time.monotonic()
        live = self.console.is_terminal or self.console.is_jupyter
        self.bar = Progress(console=self.console, transient=True, disable=not (verbose and live))
        self.lines, self.task = verbose and not live, self.bar.add_task("Preparing", total=None)

    def show(self, trial: Trial) -> None:
        text = f"{trial.name}: validation {self.metric} {trial.best_epoch['val_quality']:.3f}"
        self.bar.update(self.task, description=text, completed=trial.done, total=trial.candidate.updates)
        if self.lines and time.monotonic() - self.printed >= LINE_SECONDS:
            self.console.out(f"{text} after {trial.done:,} updates", highlight=False)
            self.printed = time.monotonic()


class Monitor(keras.callbacks.Callback):
    """`out` is the run's workspace, if this process writes one."""

    def __init__(
        self,
        fitter: Fitter,
        trials: list[Trial],
        out: Path | None,
        show: Callable[[Trial], None],
        interrupted: threading.Event,
    ) -> None:
        super().__init__()
        self.fitter, self.trials, self.out, self.show, self.interrupted = (
            fitter,
            trials,
            out,
            show,
            interrupted,
        )
        self.curves, self.saved = Curves(out / "logs") if out else None, time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        fitter, trial, stopping = self.fitter, self.fitter.trial, self.interrupted.is_set()
        if trial is not None and trial.status != "diverged":
            self.show(trial)
            if self.curves:
                self.curves.add_epoch(trial)
        if self.out and (stopping or time.monotonic() - self.saved >= CHECKPOINT_SECONDS):
            save_checkpoint(self.out / CHECKPOINT, self.trials, fitter.plans)
            self.saved = time.monotonic()
        leader = max(self.trials, key=lambda other: other.score)
        if stopping and self.out and leader.best:
            save_model(finished_model(leader, fitter.graph, fitter.settings), self.out / BEST)
            raise KeyboardInterrupt(f"The best model so far is {self.out / BEST}.")
        if stopping:
            raise KeyboardInterrupt
