"""The contestants of a run: one model, or each of CoAlign's recipes."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import keras
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.models import MODELS, GraphModel, Recipe
from tf_coalign.models.base import STEPS_PER_EXECUTION
from tf_coalign.models.recipe import as_recipes, candidates
from tf_coalign.training.settings import Settings

AVERAGING = 0.9  # recipes are judged, and kept, by a running mean of their weights, which is steadier
PROMISED_EPOCHS = 2

Arrays = list[NDArray[Any]]


@dataclass
class Entrant:
    """One contestant and how far it has come. Several may take turns in one model.

    Attributes:
        state: The values of `variables` when it last ran.
        best: The model's weights at `best_epoch`.
        history: Each epoch's losses and validation scores.
        status: "running", or why it stopped: "finished", "dropped" or "diverged".
    """

    name: str
    model: GraphModel
    recipe: Recipe | None
    updates: int
    state: Arrays = field(default_factory=list)
    best: Arrays = field(default_factory=list)
    history: list[dict[str, float]] = field(default_factory=list)
    status: str = "running"

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self.model.weights, *(v for optimizer in self.model.optimizers for v in optimizer.variables)]

    @property
    def done(self) -> int:
        """The updates made."""
        return int(self.history[-1]["updates"]) if self.history else 0

    @property
    def best_epoch(self) -> dict[str, float]:
        return max(self.history, key=lambda epoch: epoch["val_score"])

    @property
    def score(self) -> float:
        return self.best_epoch["val_score"] if self.history else float("-inf")

    @property
    def promise(self) -> float:
        """The score, or where the last epoch's gain leads if that is higher. Some recipes start slowly."""
        if len(self.history) < 2:
            return self.score
        before, last = (epoch["val_score"] for epoch in self.history[-2:])
        return max(self.score, last + PROMISED_EPOCHS * (last - before))

    def came_within(self, gap: float) -> float:
        """The updates after which it first came this near to its best score."""
        least = self.score - gap
        return next(epoch["updates"] for epoch in self.history if epoch["val_score"] >= least)

    def enter(self, *, optimizers: bool = True) -> None:
        """Puts the state back into the model."""
        for variable, value in zip(
            self.variables if optimizers else self.model.weights, self.state, strict=optimizers
        ):
            variable.assign(value)

    def leave(self) -> None:
        self.state = [variable.numpy() for variable in self.variables]


def build_model(
    spec: GraphSpec, settings: Settings, *, averaged: bool = False, **overrides: Any
) -> GraphModel:
    """A compiled model as the settings describe it. If `averaged`, it keeps a running mean of its weights."""
    cls = MODELS[settings.model]
    if unknown := [name for name in settings.options if name not in cls.option_names() or name == "seed"]:
        known = ", ".join(sorted(set(cls.option_names()) - {"seed"}))
        raise InputError(f"Model {settings.model!r} has no option {unknown[0]!r}. It has: {known}.")
    model = cls(spec, seed=settings.seed, **{**settings.options, **overrides})
    optimizer = keras.optimizers.Adam(use_ema=averaged, ema_momentum=AVERAGING)
    model.compile(
        optimizer, steps_per_execution=min(settings.updates or STEPS_PER_EXECUTION, STEPS_PER_EXECUTION)
    )
    for optimizer in model.optimizers:
        optimizer.learning_rate = settings.learning_rate or model.learning_rate
    return model


def line_up(spec: GraphSpec, settings: Settings, *, share_programs: bool) -> list[Entrant]:
    """The entrants, each at its starting weights.

    Args:
        share_programs: Whether recipes of one width share a compiled program, which pays for the parts of all
            of them at every step. That is the faster way while compiling takes longer than training.
    """
    if settings.model != "coalign":
        model = build_model(spec, settings)
        entrants = [Entrant(settings.model, model, None, settings.updates or model.updates)]
    else:
        given = settings.options.get("recipe")
        heats: dict[Any, list[Recipe]] = defaultdict(list)
        for recipe in candidates(spec) if given is None else as_recipes(given, spec):
            heats[recipe.hidden if share_programs else recipe].append(recipe)
        models = [
            (build_model(spec, settings, averaged=True, recipe=recipes), recipes)
            for recipes in heats.values()
        ]
        entrants = [
            Entrant(recipe.name, model, recipe, settings.updates or recipe.updates)
            for model, recipes in models
            for recipe in recipes
        ]
    for entrant in entrants:
        if entrant.recipe is not None:
            entrant.model.select(entrant.recipe)
        entrant.leave()
    return entrants


def best_model(entrant: Entrant, settings: Settings) -> GraphModel:
    """A model of its own with the entrant's best weights, and with only the parts that its recipe uses."""
    entrant.model.set_weights(entrant.best)
    own: dict[str, Any] = {"recipe": entrant.recipe} if entrant.recipe else {}
    model = build_model(entrant.model.spec, settings, **own)
    if entrant.recipe is None:
        model.set_weights(entrant.best)
    else:
        for layer in model.layers:
            if layer is not model.dials:
                layer.set_weights(entrant.model.get_layer(layer.name).get_weights())
    return model
