"""Every model and layer by name. A new one is its own file and one line here. No TensorFlow."""

import pkgutil
from typing import Any

from tf_coalign.errors import InputError

MODELS: dict[str, Any] = {
    "content": "tf_coalign.models.gcn:ContentOnly",
    "gcn": "tf_coalign.models.gcn:GCN",
    "cogl": "tf_coalign.models.cogl:CoGL",
    "hane": "tf_coalign.models.hane:HANE",
    "coalign": "tf_coalign.models.coalign:CoAlign",
    "aggregates": "tf_coalign.models.aggregate_mlp:AggregateMLP",
    "residual": "tf_coalign.models.residual:ResidualGNN",
}
ENSEMBLE = "tf_coalign.models.ensemble:Ensemble"  # made by a search, and not trained by name
LAYERS = [
    "tf_coalign.layers.attention:NeighbourAttention",
    "tf_coalign.layers.bins:PiecewiseLinearBins",
    "tf_coalign.layers.content_graph:ContentAffinity",
    "tf_coalign.layers.content_graph:ContentGraph",
    "tf_coalign.layers.convolution:GraphConvolution",
    "tf_coalign.layers.discriminator:Discriminator",
    "tf_coalign.layers.content_length:ContentLength",
    "tf_coalign.layers.relation_mixer:RelationMixer",
    "tf_coalign.layers.projection:TypeProjection",
    "tf_coalign.layers.residual_block:ResidualBlock",
    "tf_coalign.layers.trust:EdgeTrust",
    "tf_coalign.layers.term_weighting:TermWeighting",
    "tf_coalign.tasks.classes.head:Calibration",
]
BUILT_IN_MODELS = (*MODELS.values(), ENSEMBLE)


def register_model(name: str, model: type) -> None:
    """Lets `coalign.train` and `coalign.compare` take your subclass of `GraphModel` by this name."""
    if MODELS.get(name) in BUILT_IN_MODELS:
        raise InputError(f"The model {name!r} is built in. Choose another name.")
    MODELS[name] = model


def model_class(name: str) -> Any:
    """The subclass of `GraphModel` with this name. This imports TensorFlow."""
    return pkgutil.resolve_name(found) if isinstance(found := MODELS[name], str) else found


def by_class_name(paths: Any) -> dict[str, str]:
    """`module:Class` paths by their class's name."""
    return {path.partition(":")[2]: path for path in paths}
