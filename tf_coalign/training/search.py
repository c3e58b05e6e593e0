"""Successive halving over stages of rising cost. It sees candidates and their scores, and no model's name."""

from collections.abc import Callable, Sequence

from tf_coalign.training.trials import Candidate, Stage, Trial
from tf_coalign.training.verdict import edges_help

MARGIN = 0.02  # how far a score may be behind the best, and still be worth more updates
MARGIN_NODES = 1000  # with more validation nodes than this, scores are surer and the margin shrinks
SOLVED = 0.997  # a validation quality that leaves a costlier stage nothing to gain


class Search:
    """Successive halving: trains each candidate briefly, then doubles the updates of the best.

    Each choice depends only on the trials' histories, so a resumed search repeats the first.

    Args:
        new_trial: Gives a candidate's trial at its start.
        advance: Trains a trial up to a number of updates, or until it stops.
        finalists: How many trials of a stage go on after the first rung.
        thorough: Whether to try every stage and refinement, however unpromising.
    """

    def __init__(
        self,
        new_trial: Callable[[Candidate, Stage], Trial],
        advance: Callable[[Trial, int], None],
        *,
        validation_nodes: int,
        finalists: int,
        thorough: bool,
    ) -> None:
        self.new_trial, self.advance, self.finalists, self.thorough = new_trial, advance, finalists, thorough
        self.nodes = validation_nodes
        self.margin = MARGIN * min(1.0, MARGIN_NODES / validation_nodes) ** 0.5 * (2 if thorough else 1)
        self.trials: list[Trial] = []
        self.skipped: dict[str, str] = {}  # the reason, by the candidate's name

    def run(self, stages: Sequence[Stage]) -> None:
        for stage in stages:
            if reason := self._reason_to_skip(stage):
                self.skipped |= dict.fromkeys((candidate.name for candidate in stage.candidates), reason)
            elif len(stages) == len(stage.candidates[0].with_refinements()) == len(stage.candidates) == 1:
                self._start(stage.candidates[0], stage, stage.candidates[0].updates)
            else:
                self._halve(self._first_rung(stage), stage.rung)

    @property
    def best_score(self) -> float:
        return max((trial.score for trial in self.trials), default=float("-inf"))

    def _reason_to_skip(self, stage: Stage) -> str | None:
        scored = [trial for trial in self.trials if trial.score > float("-inf")]
        if self.thorough or not scored:
            return None
        if max(trial.best_epoch["val_quality"] for trial in scored) >= SOLVED and self.nodes >= MARGIN_NODES:
            return "nothing was left to gain"
        if stage.needs_edges and edges_help(self.trials) is False:
            return "the edges had not helped"
        return None

    def _start(self, candidate: Candidate, stage: Stage, updates: int) -> Trial:
        self.trials.append(trial := self.new_trial(candidate, stage))
        self.advance(trial, updates)
        return trial

    def _first_rung(self, stage: Stage) -> list[Trial]:
        """A short trial of each candidate, and of the refinements of whichever leads the stage."""
        trials: list[Trial] = []
        waiting = list(stage.candidates)
        while waiting:
            trials += (new := [self._start(candidate, stage, stage.rung) for candidate in waiting])
            least = max(trial.score for trial in trials) - self.margin / 2
            promising = [
                t for t in new if t.score >= least and t.extrapolated_score >= self.best_score - self.margin
            ]
            waiting = [
                child
                for trial in (new if self.thorough else promising)
                for child in trial.candidate.refinements
            ]
        return trials

    def _halve(self, trials: list[Trial], updates: int) -> None:
        """Doubles the updates of the trials that may yet come near the best, until none is running."""
        compared = {
            name for t in trials if t.candidate.baseline_of for name in (t.name, t.candidate.baseline_of)
        }
        margin = self.margin
        while running := [trial for trial in trials if trial.status == "running"]:
            running.sort(key=lambda trial: (trial.score < self.best_score, -trial.extrapolated_score))
            for place, trial in enumerate(running):
                behind = place >= self.finalists or trial.extrapolated_score < self.best_score - margin
                if behind and trial.name not in compared:
                    trial.status, trial.state = "dropped", []
            updates, margin = 2 * updates, margin / 2
            for trial in running:
                self.advance(trial, updates)
