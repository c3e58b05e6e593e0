"""What follows each epoch of a search: progress, curves, checkpoints, and a Ctrl-C that loses nothing."""

import threading
import time
from pathlib import Path
from typing import Any

import keras

from tf_coalign.training.board import Curves
from tf_coalign.training.checkpoint import save_checkpoint
from tf_coalign.training.fit_trials import Fitter, finished_model
from tf_coalign.training.folder import BEST, CHECKPOINT
from tf_coalign.training.model_file import save_model
from tf_coalign.training.progress import ProgressDisplay
from tf_coalign.training.trials import Trial
from tf_coalign.training.verdict import metric_name

CHECKPOINT_SECONDS = 15.0


class Monitor(keras.callbacks.Callback):
    """Joins every `fit` of a search, after the trial has recorded the epoch.

    Args:
        trials: The search's own list, which grows as it goes.
        out: The folder for checkpoints and curves, if this process writes any.
        interrupted: Set by Ctrl-C. The epoch then ends with a checkpoint and `KeyboardInterrupt`.
    """

    def __init__(
        self,
        fitter: Fitter,
        trials: list[Trial],
        out: Path | None,
        display: ProgressDisplay,
        interrupted: threading.Event,
    ) -> None:
        super().__init__()
        self.fitter, self.trials, self.out = fitter, trials, out
        self.display, self.interrupted = display, interrupted
        self.curves, self.saved = Curves(out / "logs") if out else None, time.monotonic()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        fitter, trial = self.fitter, self.fitter.trial
        if trial is not None and trial.status != "diverged":
            score = f"{metric_name(fitter.validation.metric)} {trial.best_epoch['val_quality']:.3f}"
            text = f"{trial.name}: validation {score} after {trial.done:,} updates"
            self.display.show(text, trial.done, trial.candidate.updates)
            if self.curves:
                self.curves.add_epoch(trial)
        stopping = self.interrupted.is_set()
        if self.out and (stopping or time.monotonic() - self.saved >= CHECKPOINT_SECONDS):
            save_checkpoint(self.out / CHECKPOINT, self.trials, fitter.plans)
            self.saved = time.monotonic()
        leader = max(self.trials, key=lambda other: other.score)
        if stopping and self.out and leader.best:
            save_model(finished_model(leader, fitter.graph, fitter.settings), self.out / BEST)
            raise KeyboardInterrupt(f"The best model so far is {self.out / BEST}.")
        if stopping:
            raise KeyboardInterrupt
