"""Which candidates a run may try, cheapest first."""

from dataclasses import replace
from typing import Any

from tf_coalign.graph.graph import Graph
from tf_coalign.graph.quantile_bins import NARROW
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.models.aggregate_mlp import BATCH, AggregateMLP
from tf_coalign.models.coalign import CoAlign
from tf_coalign.models.recipe import Recipe, as_recipes, has_many_labels, refinements, suitable_recipes
from tf_coalign.models.residual import ResidualGNN, default_depth
from tf_coalign.training.options import check_options
from tf_coalign.training.plan import stored_values
from tf_coalign.training.settings import Settings
from tf_coalign.training.trials import Candidate, Stage

SHARED_STEP_VALUES = 1e6  # up to this size of graph, compiling costs more than a step's unused parts
LEAST_GAIN = 0.001  # with many labels, a score that creeps up by less has stopped improving
# The most multiplications in one step of a stage that touches edges, where aggregates can do the job.
STEP_BUDGET = {"fast": 0.0, "standard": 1.5e9, "best": 3e10}
FOREST_SHARE = 0.5
FOREST_CLASSES = 16  # a tree's cost grows with its outputs
GATHER_COST = 4  # of a number that is sent along an edge, in multiplications


def stages(graph: Graph, settings: Settings, *, replicas: int) -> list[Stage]:
    """The default model is a search over three backbones. Any other is one candidate."""
    model, options = settings.model_class_or_instance(), dict(settings.options)
    if isinstance(model, type):
        check_options(model, options)
    if model is not CoAlign:
        found = [
            Stage(
                model,
                [Candidate(settings.model_name, "", model.updates, options)],
                options,
                0,
                model.patience,
            )
        ]
    elif "recipe" in options:
        found = _smoothing(graph, as_recipes(options.pop("recipe"), graph.spec), options, refine=False)
    elif options or settings.batch_size or settings.fanout or replicas > 1:  # only CoAlign can follow these
        found = _smoothing(graph, suitable_recipes(graph.spec), options, refine=True)
    else:
        found = _default(graph, settings.preset)
    if settings.updates:
        found = [replace(stage, candidates=_capped(stage.candidates, settings.updates)) for stage in found]
    return found


def _default(graph: Graph, preset: str) -> list[Stage]:
    spec, many = graph.spec, has_many_labels(graph.spec)
    has_edges = any(way.count for way in spec.edge_sets)
    found, budget = [_aggregates(spec, has_edges=has_edges)], STEP_BUDGET[preset]
    if many and has_edges and _residual_cost(graph) <= budget:
        found.append(_residual(spec))
    # With many labels on plain tables, the two backbones that bin numbers leave CoAlign nothing to add.
    wide = any(spec.widths[name] > len(spec.bins[name]) + NARROW for name in spec.bins)
    if preset != "fast" and (not many or ((wide or preset == "best") and _smoothing_cost(graph) <= budget)):
        found += _smoothing(graph, suitable_recipes(spec, all_of_them=preset == "best"), {}, refine=True)
    return found


def _aggregates(spec: GraphSpec, *, has_edges: bool) -> Stage:
    updates = min(max(10 * spec.train_count // BATCH // 30 * 30, AggregateMLP.updates), 3000)
    own = "is a small network on each node's own columns"
    both = f"{own}, and on its neighbours' columns and labels"

    def candidate(name: str, summary: str, baseline_of: str | None = None, **options: Any) -> Candidate:
        return Candidate(name, summary, updates, options, options, baseline_of=baseline_of)

    candidates = [candidate("own-columns", f"{own} alone", "aggregates" if has_edges else None, edges=False)]
    if has_edges:
        candidates.insert(0, candidate("aggregates", both))
    shared: dict[str, Any] = {}
    if any(spec.bins.values()) and has_many_labels(spec) and spec.task.label_width <= FOREST_CLASSES:
        shared = {"forest": FOREST_SHARE}
        summary = f"{both if has_edges else own}, averaged with a forest of trees"
        candidates.append(candidate("aggregates-forest", summary, edges=has_edges, **shared))
    patience = max(AggregateMLP.patience, updates // 5)
    return Stage(AggregateMLP, candidates, shared, updates, patience, LEAST_GAIN, one_member=True)


def _residual(spec: GraphSpec) -> Stage:
    summary = f"is a graph network of {default_depth(spec)} layers that also reads the neighbours' labels"
    candidate = Candidate("residual", summary, ResidualGNN.updates)
    return Stage(ResidualGNN, [candidate], {}, 100, ResidualGNN.patience, LEAST_GAIN, needs_edges=True)


def _smoothing(
    graph: Graph, recipes: tuple[Recipe, ...], options: dict[str, Any], *, refine: bool
) -> list[Stage]:
    """On a small graph, recipes of one width share a stage. On a large one, each has a lean step."""
    many, small = has_many_labels(graph.spec), stored_values(graph, content=True) <= SHARED_STEP_VALUES
    names: list[str] = []

    def candidate(recipe: Recipe) -> Candidate:
        names.append(recipe.name)
        name = recipe.name if names.count(recipe.name) == 1 else f"{recipe.name} ({names.count(recipe.name)})"
        later = tuple(map(candidate, refinements(recipe))) if refine else ()
        return Candidate(name, recipe.summary, recipe.updates, {**options, "recipe": recipe}, recipe, later)

    groups: dict[Any, list[Candidate]] = {}
    for number, recipe in enumerate(recipes):
        groups.setdefault(recipe.hidden if small else number, []).append(candidate(recipe))
    return [
        Stage(
            CoAlign,
            group,
            {**options, "recipe": [later.variant for first in group for later in first.with_refinements()]},
            rung=50 if many else 100,
            patience=CoAlign.patience // (3 if many else 1),
            least_gain=2 * LEAST_GAIN * many,
        )
        for group in groups.values()
    ]


def _residual_cost(graph: Graph) -> float:
    spec, width = graph.spec, 32
    block = 3 * spec.node_count * 3 * width**2 + GATHER_COST * 2 * width * sum(
        way.count for way in spec.edge_sets
    )
    return default_depth(spec) * block + GATHER_COST * 2 * width * stored_values(graph, content=False)


def _smoothing_cost(graph: Graph) -> float:
    return GATHER_COST * 4 * (64 + graph.spec.task.width) * stored_values(graph, content=True)


def _capped(candidates: Any, updates: int) -> tuple[Candidate, ...]:
    return tuple(replace(c, updates=updates, refinements=_capped(c.refinements, updates)) for c in candidates)
