"""Shows what a long job is doing. No TensorFlow."""

import threading
import time
from typing import Self

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

LINE_SECONDS = 20.0  # between the lines of progress where there is no terminal


class ProgressDisplay:
    """A context manager: a bar on a terminal or in a notebook, and otherwise a line now and then.

    The lines go to standard error from a thread of their own, so they also come during a long compile.

    Args:
        activity: What is being done, until `show` says otherwise.
        verbose: False shows nothing.
    """

    def __init__(self, activity: str, *, verbose: bool = True) -> None:
        self._console = console = Console(stderr=True)
        live = console.is_interactive or console.is_jupyter
        self._bar = (
            Progress(console=console, transient=True, redirect_stdout=False) if verbose and live else None
        )
        self._lines = (
            threading.Thread(target=self._print_lines, daemon=True) if verbose and not live else None
        )
        self._activity, self._ended = activity, threading.Event()
        self.show(activity)

    def show(self, activity: str, done: int = 0, total: int | None = None) -> None:
        """Replaces the activity. Without a `total`, the bar only pulses."""
        self._activity = activity
        if bar := self._bar:
            if bar.tasks and bar.tasks[0].total != total:
                bar.remove_task(bar.task_ids[0])
            task = bar.task_ids[0] if bar.tasks else bar.add_task("", total=total)
            bar.update(task, description=escape(activity), completed=done)

    def __enter__(self) -> Self:
        if runner := self._bar or self._lines:
            runner.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()
        if self._bar:
            self._bar.stop()
        if self._lines:
            self._lines.join()

    def _print_lines(self) -> None:
        started = time.monotonic()
        while not self._ended.wait(LINE_SECONDS):
            self._console.out(f"[{time.monotonic() - started:.0f} s] {self._activity}", highlight=False)
