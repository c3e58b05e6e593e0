"""A network on precomputed aggregates, in the family of SIGN (Frasca et al., 2020).

No training step touches an edge.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import keras
import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.errors import InputError, check_positive
from tf_coalign.graph.view import GraphView, view_of
from tf_coalign.graph.view.plain import blank_view
from tf_coalign.graph.view.view import Seeds, first_index
from tf_coalign.layers.bins import PiecewiseLinearBins
from tf_coalign.models.base import GraphModel, Outputs
from tf_coalign.models.forest import Forest
from tf_coalign.models.label_codes import label_codes
from tf_coalign.models.precomputed_aggregates import (
    Means,
    Pick,
    feature_aggregates,
    label_aggregates,
    mean_matrices,
)
from tf_coalign.models.ridge import Product, cross_fitted_ridge
from tf_coalign.ops.random_masks import RandomMasks, check_rate
from tf_coalign.tasks.head import has_target

FOLDS = 5
BATCH = 256  # rows for each member
INPUT_DROPOUT = 0.05
EDGE_DROPOUT = 0.03
INPUT_DEVIATION = 0.35  # small, as there are many inputs
DECAY = 1.0
BLOCK = 2**13  # rows that go through the networks at once
MOST_ROWS = 200_000  # training nodes whose aggregates are kept
RIDGE_ROWS = 50_000
ESTIMATE_INPUTS = 200  # the network reads the first estimates up to this width. It weighs all of them


class Rows(NamedTuple):
    """Some nodes' aggregates: `[nodes, inputs]`, and `[nodes, estimates, width]` from `label_aggregates`."""

    inputs: tf.Tensor
    estimates: tf.Tensor
    target: Any = None
    weight: Any = None
    forest: Any = ()  # its logits, if the model has one and these are no training rows


class AggregateMLP(GraphModel):
    """The cheapest backbone, and often the best where labels are many.

    Computed once for each node: its tabular features in piecewise-linear bins; their means over four hops,
    and their extremes over one; and estimates of its label, from linear models on words and vectors and from
    the labels around it. A network reads those, and also decides how much each estimate counts:

        h = MLP(aggregates)
        logits = h W + (sum_e gate_e(h) estimate_e) D

    A training node's row is cross-fitted: computed as if its fold of the labels were unknown. So `fit` needs
    the whole graph, `graph.dataset("train")`.

    Args:
        members: The number of networks, which train on batches of their own and are averaged.
        forest: The share of a forest of trees, fitted to the same rows, in the logits of a prediction.
        edges: False leaves out all that comes from edges.

    Example:
        >>> model = coalign.AggregateMLP(graph.spec)
        >>> model.compile(run_eagerly=True)
        >>> history = model.fit(graph.dataset("train"), verbose=0)
    """

    learning_rate = 0.003
    updates = 600
    patience = 150
    average_weights = True
    updates_per_epoch = 30
    whole_graph_up_to = np.inf

    def __init__(
        self,
        spec: Any,
        *,
        hidden: int = 128,
        members: int = 4,
        dropout: float = 0.2,
        edges: bool = True,
        forest: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(spec, **{"weight_decay": 0.0, **kwargs})
        check_positive(hidden=hidden, members=members)
        check_rate(dropout=dropout, forest=forest)
        task, self.dropout = self.spec.task, dropout
        self.codes = label_codes(task.label_width)
        self.bins, width = PiecewiseLinearBins(self.spec, seed=0, name="bins"), self.codes.shape[1]
        self.ridge = [
            self._fixed(f"ridge_{i}", (n, 3 * width)) for i, n in enumerate(self.spec.widths.values())
        ]
        self.label_mean, self.edges = (
            self._fixed("label_mean", (width,)),
            self._fixed("edges", (), float(edges)),
        )
        inputs, estimates = self._aggregate(blank_view(self.spec))
        inputs, count = inputs.shape[1], len(estimates)
        self.mean, self.scale = self._fixed("mean", (inputs,)), self._fixed("scale", (inputs,), 1.0)
        self.low, self.high = self._fixed("low", (inputs,), -1e4), self._fixed("high", (inputs,), 1e4)
        self.members, shapes = members, [(inputs, hidden), (hidden, hidden), (hidden, task.width + count)]
        self.kernels, self.biases = [], []
        for layer, (fan_in, fan_out) in enumerate(shapes):
            limit = fan_in**-0.5 * (0.1 if layer == len(shapes) - 1 else 1.0)
            start = keras.initializers.RandomUniform(-limit, limit, self.next_seed())
            self.kernels.append(self.add_weight((members, fan_in, fan_out), start, name=f"kernel_{layer}"))
            self.biases.append(self.add_weight((members, 1, fan_out), "zeros", name=f"bias_{layer}"))
        self.forest_share = self._fixed("forest_share", (), forest)
        self.forest: Any = Forest(task.label_width, name="forest") if forest else None
        self.decoder = self._fixed("decoder", (width, task.width), self.codes.T @ task.bin_outputs)

    def default_optimizer(self, **options: Any) -> keras.Optimizer:
        return super().default_optimizer(weight_decay=DECAY, **options)

    def select(self, options: Mapping[str, Any]) -> None:
        """Switches to other values of `edges` and `forest`, without aggregating or compiling again."""
        self.edges.assign(float(options.get("edges", True)))
        self.forest_share.assign(options.get("forest", 0.0))

    def specialised(self, options: Mapping[str, Any]) -> Self:
        model = type(self)(self.spec, **{"seed": self.seed, **options})
        for own, other in zip(model.weights, self.weights, strict=False):  # the forest's come last
            own.assign(other)
        return model

    def forward(self, graph: GraphView, masks: RandomMasks) -> Outputs:
        if graph.prepared:
            return Outputs(*self._predict(graph.prepared, masks))
        inputs, estimates = self._aggregate(graph)
        parts = [
            self._predict(self._stacked(inputs[block], [each[block] for each in estimates]), masks)
            for block in _blocks(inputs)
        ]
        return Outputs(*(tf.concat(side, 0) for side in zip(*parts, strict=True)))

    def precompute(self, graph: Any, *, training: bool) -> Rows:
        view = view_of(graph, self.spec)
        if training:
            return self._cross_fit(view)
        return self._rows(view, view.seeds.node)._replace(target=view.seeds.target, weight=view.seeds.weight)

    def scorer(self, graph: Any, nodes: NDArray[Any]) -> Callable[[], NDArray[np.float32]]:
        rows = replace(blank_view(self.spec), prepared=self._rows(view_of(graph, self.spec), nodes))
        return lambda: self.forward(rows, RandomMasks()).logits.numpy()

    def view(self, data: Any) -> GraphView:
        if not isinstance(data, Rows):
            return super().view(data)
        seeds = Seeds(tf.range(data.inputs.shape[0]), data.target, data.weight)
        return replace(blank_view(self.spec), prepared=data, seeds=seeds)

    def train_step(self, data: Any) -> dict[str, tf.Tensor]:
        if (rows := self.view(data).prepared) is None:
            raise InputError(
                "The aggregates model computes its inputs from the whole graph, and trains on one device. "
                'Pass `graph.dataset("train")` to `fit` as it is, and no batch size.'
            )
        draw = RandomMasks(self.seed, self.optimizer.iterations)
        chosen = draw.integers(self.members * BATCH, rows.inputs.shape[0])
        rows = Rows(*(tf.gather(part, chosen) for part in rows[:4]))
        return super().train_step(self.view(rows))

    def _predict(self, rows: Rows, masks: RandomMasks) -> tuple[tf.Tensor, tf.Tensor]:
        """The logits and the embeddings."""
        # An isolated node is answered from its own columns. Some training rows practise that.
        degree, width = rows.inputs[:, :1], self.spec.task.width
        linked = self.edges * tf.sign(degree) * masks.keep(degree, EDGE_DROPOUT)
        column, own = tf.range(rows.inputs.shape[1]), self.bins.width + 1 + self.codes.shape[1]
        read = tf.where(column == 0, self.edges, tf.where(column <= own, 1.0, linked))
        inputs = (tf.clip_by_value(rows.inputs, self.low, self.high) - self.mean) * self.scale * read
        last, embedding = self._networks(masks.drop(inputs, INPUT_DROPOUT), masks)
        count = last.shape[1] - width
        gates = (last[:, width:] + 1 / count) * tf.where(tf.range(count) < 1, 1.0, linked)
        weighed = tf.reduce_sum(gates[:, :, None] * rows.estimates, axis=1)
        logits = last[:, :width] + tf.matmul(weighed, self.decoder)
        if tf.is_tensor(rows.forest):
            logits += self.forest_share * (rows.forest - logits)
        return logits, embedding

    def _networks(self, inputs: tf.Tensor, masks: RandomMasks) -> tuple[tf.Tensor, tf.Tensor]:
        """The last and the hidden layer. In an update, each member has its own share of the rows."""
        updating = masks.step is not None
        hidden = tf.reshape(inputs, [self.members, BATCH, inputs.shape[1]]) if updating else inputs[None]
        for kernel, bias in zip(self.kernels[:-1], self.biases, strict=False):
            hidden = tf.nn.relu(tf.matmul(hidden, kernel) + bias)
            if masks.training:
                hidden = tf.reshape(masks.drop(_flat(hidden), self.dropout), tf.shape(hidden))
        last = tf.matmul(hidden, self.kernels[-1]) + self.biases[-1]
        return (_flat(last), _flat(hidden)) if updating else (tf.reduce_mean(last, axis=0), hidden[0])

    def _infers_eagerly(self, graph: Any) -> bool:
        return True

    def _fixed(self, name: str, shape: tuple[int, ...], start: Any = 0.0) -> keras.Variable:
        return self.add_weight(
            shape=shape, initializer=keras.initializers.Constant(start), trainable=False, name=name
        )

    def _rows(self, graph: GraphView, nodes: Any) -> Rows:
        return self._stacked(*self._aggregate(graph, partial(tf.gather, indices=nodes)))

    def _stacked(self, inputs: tf.Tensor, estimates: list[tf.Tensor]) -> Rows:
        forest = () if self.forest is None else self.head.outputs_for(self.forest(inputs))
        return Rows(inputs, tf.stack(estimates, axis=1), forest=forest)

    def _aggregate(
        self, graph: GraphView, pick: Pick = lambda values: values
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        means = mean_matrices(graph)
        ridge = [weights.value for weights in self.ridge]
        return self._join(*self._of_features(graph, means, pick), *self._of_labels(graph, means, ridge, pick))

    def _of_features(self, graph: GraphView, means: Means, pick: Pick) -> tuple[tf.Tensor, tf.Tensor]:
        bins = self.bins.call(graph)
        filled = [
            own.map(lambda values: tf.abs(tf.sign(values))).row_sums() for own in graph.features.values()
        ]
        own = tf.concat([bins, tf.math.log1p(tf.concat(filled, 0))[:, None]], axis=1)  # with a text's length
        return pick(own), tf.concat(
            feature_aggregates(graph, means, bins, self.bins.ranks(bins), pick), axis=1
        )

    def _of_labels(
        self, graph: GraphView, means: Means, ridge: list[Any], pick: Pick
    ) -> tuple[list[tf.Tensor], list[tf.Tensor]]:
        weights = dict(zip(self.spec.widths, ridge, strict=True))
        scores = tf.concat([own.project(weights[name]) for name, own in graph.features.items()], 0)
        known = has_target(graph.labels)[:, None]
        labels = self.head.project_histogram(graph.labels, self.codes) - known * self.label_mean
        return label_aggregates(graph, means, scores, labels, known, pick)

    def _join(
        self, bins: tf.Tensor, around: tf.Tensor, estimates: list[tf.Tensor], shares: list[tf.Tensor]
    ) -> tuple[tf.Tensor, list[tf.Tensor]]:
        """The inputs (the degree, those that read no edge, then the rest), and the estimates."""
        read = estimates[: max(2, ESTIMATE_INPUTS // self.codes.shape[1])]
        certainty = [tf.reduce_max(estimate, axis=1, keepdims=True) for estimate in estimates[len(read) :]]
        return tf.concat([around[:, :1], bins, *read, around[:, 1:], *shares, *certainty], axis=1), estimates

    def _cross_fit(self, graph: GraphView) -> Rows:
        """Fits the linear models and the inputs' scale, and gives the training nodes' rows."""
        seeds, means = graph.seeds, mean_matrices(graph)
        order = np.random.default_rng(self.seed).permutation(len(seeds.node))
        nodes, fold = seeds.node.numpy()[order], np.arange(len(order)) % FOLDS
        fits = self._fit_ridge(
            graph, means, nodes[:RIDGE_ROWS], fold[:RIDGE_ROWS], tf.gather(seeds.target, order[:RIDGE_ROWS])
        )
        kept = np.concatenate([np.arange(min(len(order), MOST_ROWS))[k::FOLDS] for k in range(FOLDS)])
        own_columns, around = self._of_features(graph, means, partial(tf.gather, indices=nodes[kept]))
        parts = []
        for k in range(FOLDS):
            labels, rows = np.array(graph.labels), fold[kept] == k
            labels[nodes[fold == k]] = np.nan
            ridge, pick = (
                [tf.constant(fit[:, k]) for fit in fits],
                partial(tf.gather, indices=nodes[kept][rows]),
            )
            of_labels = self._of_labels(replace(graph, labels=tf.constant(labels)), means, ridge, pick)
            inputs, estimates = self._join(own_columns[rows], around[rows], *of_labels)
            parts.append((inputs, tf.stack(estimates, axis=1)))
        inputs, estimates = (tf.concat(side, 0) for side in zip(*parts, strict=True))
        for variable, reduce in [
            (self.mean, tf.reduce_mean),
            (self.low, tf.reduce_min),
            (self.high, tf.reduce_max),
        ]:
            variable.assign(reduce(inputs, axis=0))
        self.scale.assign(INPUT_DEVIATION / (tf.math.reduce_std(inputs, axis=0) + 0.03))
        rows = Rows(inputs, estimates, *(tf.gather(part, order[kept]) for part in seeds[1:]))
        if self.forest is not None:
            self.forest.fit(
                inputs.numpy(), self.head.histogram(rows.target).numpy(), rows.weight.numpy(), self.seed
            )
        return rows

    def _fit_ridge(
        self, graph: GraphView, means: Means, nodes: NDArray[Any], fold: NDArray[Any], targets: tf.Tensor
    ) -> list[NDArray[np.float32]]:
        """For each type, weights `[features, FOLDS + 1, 3 * width]`. The last fit, to all folds, is kept."""
        labels = self.head.project_histogram(targets, self.codes).numpy()
        self.label_mean.assign(labels.mean(axis=0))
        own, around = (
            sp.eye_array(graph.count, dtype=np.float32, format="csr")[nodes],
            means.merged.to_scipy()[nodes],
        )
        blocks = [
            Product(left[:, first_index(name, graph.sizes) :][:, : graph.sizes[name]], features.to_numpy())
            for left in (own, around)
            for name, features in graph.features.items()
        ]
        types, problem = (
            len(graph.sizes),
            (labels - labels.mean(axis=0), fold[:, None] != np.arange(FOLDS + 1)),
        )
        weights = cross_fitted_ridge(blocks[:types], *problem) + cross_fitted_ridge(blocks, *problem)
        fits = [np.concatenate(weights[number::types], axis=2) for number in range(types)]
        for variable, fit in zip(self.ridge, fits, strict=True):
            variable.assign(fit[:, -1])
        return fits


def _blocks(rows: tf.Tensor) -> list[slice]:
    return (
        [slice(at, at + BLOCK) for at in range(0, rows.shape[0], BLOCK)] if rows.shape[0] else [slice(None)]
    )


def _flat(by_member: tf.Tensor) -> tf.Tensor:
    return tf.reshape(by_member, [-1, by_member.shape[2]])
