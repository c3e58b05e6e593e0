"""Candidates, and the record of training each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

type Epoch = dict[str, float]  # its number of updates, its losses and its validation scores


@dataclass(frozen=True)
class Candidate:
    """One setting of a model that a search may try.

    Attributes:
        summary: What it does, to follow "it" in the verdict.
        options: The arguments of a model of its own.
        variant: What the stage's shared model must `select` to become it.
        refinements: Tried only if this one does well.
        baseline_of: The candidate that this one equals, except that it reads no edges.
    """

    name: str
    summary: str
    updates: int
    options: Mapping[str, Any] = field(default_factory=dict)
    variant: Any = None
    refinements: tuple[Candidate, ...] = ()
    baseline_of: str | None = None

    def with_refinements(self) -> list[Candidate]:
        return [self, *(later for child in self.refinements for later in child.with_refinements())]


@dataclass(frozen=True)
class Stage:
    """Candidates that share one model, and so one compiled step.

    Attributes:
        model: A subclass of `GraphModel`, or a user's instance of one.
        options: The arguments of the shared model.
        rung: The updates that each candidate gets at first. Survivors get twice as many, and so on.
        patience: The updates without a gain of `least_gain` after which a candidate has finished.
        needs_edges: Whether it is worth trying only if an earlier stage found that the edges help.
        one_member: Whether its candidates are so alike that an ensemble should hold only the best.
    """

    model: Any
    candidates: Sequence[Candidate]
    options: Mapping[str, Any]
    rung: int
    patience: int
    least_gain: float = 0.0
    needs_edges: bool = False
    one_member: bool = False


@dataclass
class Trial:
    """A candidate and how far it has come.

    Attributes:
        status: "running", or why it stopped: "finished", "dropped" or "diverged".
        state: The values of the model's and the optimizers' variables after its last epoch.
        best, best_outputs: The model's weights at `best_epoch`, and its outputs for the validation nodes.
        replay: The epochs that a checkpoint holds and that a resumed search has not yet come to.
    """

    candidate: Candidate
    stage: Stage
    history: list[Epoch] = field(default_factory=list)
    status: str = "running"
    state: list[Any] = field(default_factory=list)
    best: list[Any] = field(default_factory=list)
    best_outputs: Any = None
    replay: list[Epoch] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.candidate.name

    @property
    def done(self) -> int:
        """The updates made."""
        return int(self.history[-1]["updates"]) if self.history else 0

    @property
    def best_epoch(self) -> Epoch:
        return max(self.history, key=lambda epoch: epoch["val_score"])

    @property
    def score(self) -> float:
        return self.best_epoch["val_score"] if self.history and self.status != "diverged" else float("-inf")

    @property
    def extrapolated_score(self) -> float:
        """Its score, plus the gain of its last third of updates twice over if it can go on."""
        earlier = [epoch["val_score"] for epoch in self.history if epoch["updates"] <= self.done * 2 / 3]
        if self.status != "running":
            return self.score
        return self.score + 2 * (self.score - max(earlier)) if earlier else float("inf")

    def record(self, epoch: Epoch) -> None:
        """Adds an epoch, and ends the trial if that was its last."""
        if epoch.get("diverged"):
            self.status = "diverged"
            return
        self.history.append(epoch)
        near_best = next(
            e["updates"] for e in self.history if e["val_score"] >= self.score - self.stage.least_gain
        )
        if epoch.get("stopped") or self.done >= min(self.candidate.updates, near_best + self.stage.patience):
            self.status = "finished"
