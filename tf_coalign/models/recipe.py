"""The settings of CoAlign, and the few combinations of them that `coalign.train` searches."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from tf_coalign.errors import InputError
from tf_coalign.graph.spec import GraphSpec


def geometric_hops(ratio: float, hops: int) -> tuple[float, ...]:
    """Weights of hops 0 to `hops` that sum to one, each `ratio` times the one before."""
    weights = [ratio**hop for hop in range(hops + 1)]
    return tuple(weight / sum(weights) for weight in weights)


@dataclass(frozen=True)
class Recipe:
    """One way to use a graph. A setting of zero turns its part off.

    Attributes:
        summary: What it does, for the verdict of a run.
        first_hops, second_hops: The weight of each hop, from hop 0, before and after the hidden layer.
        gamma: The content graph's share in propagation.
        tau, rho, relations: How much trust in an edge depends on its ends' predicted classes, on their
            content and on its relation. See `EdgeTrust`.
        agreement: The weight of the loss that pulls predictions under dropout toward sharpened clean ones.
        balance: How far those targets are moved to the class shares of the validation nodes.
        scale: The length of a feature row. Agreement helps only an under-confident model.
        idf: 0 reads counts, 1 reads TF-IDF.
        length: The weight of a node's number of words among its features. See `ContentLength`.
        affinity: Whether the content graph's weights are learned. See `ContentAffinity`.
        content_loss: The weight of the content branch's own classification and agreement losses.
        content_share: The content branch's share in the prediction.
        ego, mixer, labels: The weights of a head on the node's own features, of the `RelationMixer` head, and
            of the training labels that this one reads.
        decay: Multiplies the model's weight decay.
    """

    name: str
    summary: str = "follows settings of your own"
    hidden: int = 32
    updates: int = 400
    first_hops: tuple[float, ...] = geometric_hops(1.0, 2)
    second_hops: tuple[float, ...] = geometric_hops(0.9, 8)
    gamma: float = 0.0
    tau: float = 0.0
    rho: float = 0.0
    relations: float = 1.0
    agreement: float = 0.0
    balance: float = 1.0
    scale: float = 0.3
    idf: float = 0.0
    affinity: float = 0.0
    content_loss: float = 0.0
    content_share: float = 0.0
    ego: float = 0.0
    mixer: float = 0.0
    labels: float = 0.0
    feature_dropout: float = 0.5
    node_dropout: float = 0.5
    hidden_dropout: float = 0.5
    decay: float = 1.0
    length: float = 0.0


PLAIN = Recipe(
    "plain", "is a plain GCN, which trusts every edge",
    updates=200, first_hops=(0, 1), second_hops=(0, 1), relations=0, scale=0.5, node_dropout=0,
)  # fmt: skip
CONTENT_ONLY = Recipe(
    "content-only", "reads each node's own content and no graph",
    updates=200, first_hops=(1,), second_hops=(1,), scale=1, idf=1, node_dropout=0,
)  # fmt: skip
BLENDED = Recipe(
    "blended", "averages over the edges (80%) and over nodes with similar content (20%)",
    gamma=0.2, agreement=2, idf=0.5,
)  # fmt: skip
DEEP = Recipe(
    "deep", "averages over the edges, many hops deep",
    second_hops=geometric_hops(1.2, 8), agreement=1, scale=0.4, feature_dropout=0.2, decay=2,
)  # fmt: skip
SCEPTICAL = Recipe(
    "sceptical", "lowers the weight of edges whose ends differ in predicted class or content",
    gamma=0.2, agreement=3, tau=2, rho=2, scale=0.4, idf=0.5, content_loss=0.2,
)  # fmt: skip
CONTENT_FIRST = Recipe(
    "content-first", "goes mostly by content, and trusts only the edges whose ends agree",
    updates=200, second_hops=geometric_hops(0.3, 8), gamma=0.5, agreement=1, tau=2, rho=2, scale=1, idf=1,
    ego=1, content_loss=1, content_share=0.5,
)  # fmt: skip
SIMILAR = Recipe(
    "similar", "ignores the edges, and links nodes with similar content instead",
    updates=200, second_hops=geometric_hops(0.5, 8), gamma=1, agreement=1, scale=0.5, idf=1, ego=1,
)  # fmt: skip
MIXED = Recipe(
    "mixed", "learns from each relation's neighbours and their labels, and averages over the edges",
    second_hops=geometric_hops(1.0, 2), gamma=0.2, mixer=1, labels=1, scale=1, idf=0.5, node_dropout=0,
)  # fmt: skip
SEPARATE = Recipe(
    "separate", "learns from each relation's neighbours and their labels, without averaging",
    first_hops=(1,), second_hops=(1,), mixer=1, labels=1, scale=0.5, idf=0.5, node_dropout=0, decay=10,
)  # fmt: skip
RESTRAINED = replace(
    SEPARATE, name="restrained", summary="learns from content and neighbours, with weights kept small",
    scale=0.25, idf=0, decay=30,
)  # fmt: skip

WIDE = 64
MANY_PER_CLASS = 50
FRAGMENTED = 2  # below this mean degree, few nodes have a path to a label, and content must do more
MOST_DISTRUST = 4
FAR_APART = 100  # nodes for each label, from which labels need more hops to reach them


def has_many_labels(spec: GraphSpec) -> bool:
    return spec.train_count >= min(MANY_PER_CLASS * spec.task.label_width, spec.node_count / 5)


def supervised(recipe: Recipe, spec: GraphSpec) -> Recipe:
    """Adapts a recipe to many labels: lowers the consistency weight, and turns off the content branch."""
    if recipe is PLAIN:
        return recipe
    mostly_unlabelled = spec.train_count < spec.node_count / 6 and spec.task.exclusive
    agreement = min(recipe.agreement, float(mostly_unlabelled))
    length = float(spec.train_count >= MANY_PER_CLASS * spec.task.label_width)  # fewer labels overfit it
    recipe = replace(recipe, agreement=agreement, content_loss=0, length=length)
    if recipe.second_hops == Recipe.second_hops:
        return replace(recipe, updates=200, second_hops=geometric_hops(0.9, 4), scale=1)
    return recipe


def suitable_recipes(spec: GraphSpec, *, all_of_them: bool = True) -> tuple[Recipe, ...]:
    """The recipes worth trying on a graph, the likeliest to win first.

    Few labels cannot teach what each relation means, so they are spread by smoothing and the consistency
    loss.

    Args:
        all_of_them: False keeps only those that often win beside the aggregates model.
    """
    many, exclusive = has_many_labels(spec), spec.task.exclusive
    edges = sum(way.count for way in spec.edge_sets)
    if not spec.edge_sets:
        usual, rare = [SIMILAR], [CONTENT_ONLY, replace(SEPARATE, summary=CONTENT_ONLY.summary)]
    elif many or not exclusive or len(spec.edge_sets) > 2 or not spec.content_types:
        usual, rare = [MIXED, SEPARATE, BLENDED, SCEPTICAL], [PLAIN, CONTENT_ONLY]
        usual, rare = (usual[:1], usual[1:] + rare) if many else (usual, rare)
        rare += [SIMILAR, RESTRAINED] if len(spec.widths) == 1 and exclusive else []
    else:
        far_apart = spec.node_count > FAR_APART * spec.train_count
        deep = replace(DEEP, second_hops=geometric_hops(1.1, 16)) if far_apart else DEEP
        usual, rare = [BLENDED, deep, SCEPTICAL], [CONTENT_FIRST, SIMILAR, PLAIN, CONTENT_ONLY]
        if edges < FRAGMENTED * spec.node_count:
            usual.append(rare.pop(0))
    chosen = usual + rare * all_of_them
    if many or not exclusive:
        chosen = [supervised(recipe, spec) for recipe in chosen]
    return tuple(replace(recipe, hidden=WIDE) if many else recipe for recipe in chosen)


def refinements(recipe: Recipe) -> tuple[Recipe, ...]:
    """The next recipes to try if this one leads, since the right distrust differs from graph to graph."""
    if not recipe.name.startswith(SCEPTICAL.name) or recipe.tau >= MOST_DISTRUST or recipe.content_loss == 1:
        return ()
    level = recipe.tau + 1
    further = replace(recipe, name=f"{SCEPTICAL.name}-{level:g}", tau=level, rho=level, gamma=level / 10)
    guided = replace(recipe, name=f"{SCEPTICAL.name}-content", content_loss=1)
    return (further, guided) if recipe.name == SCEPTICAL.name and recipe.content_loss else (further,)


RECIPES = {
    recipe.name: recipe
    for recipe in (
        PLAIN, CONTENT_ONLY, BLENDED, DEEP, SCEPTICAL, CONTENT_FIRST, SIMILAR, MIXED, SEPARATE, RESTRAINED,
    )
}  # fmt: skip


def as_recipes(given: Any, spec: GraphSpec) -> tuple[Recipe, ...]:
    """One or more recipes, each given as itself, by name or by its config. None is the first candidate."""
    if given is None:
        return suitable_recipes(spec)[:1]
    if isinstance(given, Recipe):
        return (given,)
    if isinstance(given, Mapping):
        fields: dict[str, Any] = {key: tuple(v) if isinstance(v, list) else v for key, v in given.items()}
        return (Recipe(**fields),)
    if not isinstance(given, str):
        return tuple(recipe for part in given for recipe in as_recipes(part, spec))
    named = RECIPES | {recipe.name: recipe for recipe in suitable_recipes(spec)}
    if given not in named:
        raise InputError(f"`recipe` must be one of {list(named)}. Received: {given!r}")
    return (named[given],)
