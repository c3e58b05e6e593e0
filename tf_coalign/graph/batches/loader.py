"""Sampled training batches as a `tf.data` pipeline of GraphTensors, all of one shape."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from tf_coalign.errors import InputError
from tf_coalign.graph.batches.packing import FEATURES, HOP_BLOCK, assemble, needed_lengths, pack, pack_readout
from tf_coalign.graph.batches.sampler import Sampler
from tf_coalign.graph.batches.subgraph import Readout, Subgraph
from tf_coalign.graph.spec import GraphSpec
from tf_coalign.ops.ell_layout import FEATURE_BUNDLE

FANOUT = (25, 10)
TRIAL_BATCHES = 8


class NeighbourLoader:
    """Batch number `step` is a function of the seed alone, so a run can resume and workers can share it out.

    Every epoch uses each training node as a seed exactly once. Batches are padded to lengths taken from trial
    batches. The rare one that is larger is drawn again with fewer neighbours, never with fewer seeds.

    Args:
        readout: The training nodes.
        others: Flat indices from which to draw `unlabelled` further seeds for each batch.
    """

    def __init__(
        self,
        spec: GraphSpec,
        whole: Subgraph,
        readout: Readout,
        others: NDArray[Any],
        *,
        batch_size: int,
        fanout: Sequence[int] = FANOUT,
        unlabelled: int = 0,
        seed: int = 0,
    ) -> None:
        if batch_size < 1 or not fanout or min(fanout) < 1:
            raise InputError(f"`batch_size` and `fanout` must be positive. Received: {batch_size}, {fanout}")
        self.spec, self.sampler, self.readout, self.others = spec, Sampler(whole), readout, others
        self.fanout, self.unlabelled, self.seed = tuple(fanout), unlabelled, seed
        self.steps_per_epoch = -(-len(readout.node) // batch_size)
        self.batch_size = min(batch_size, len(readout.node))
        self._starts = np.cumsum([0, *whole.sizes.values()])
        self._order = lru_cache(2)(
            lambda epoch: np.random.default_rng([seed, 0, epoch]).permutation(len(readout.node))
        )
        trials = [needed_lengths(self._draw(step, self.fanout)[0]) for step in range(TRIAL_BATCHES)]
        self.lengths = {key: _with_room([trial[key] for trial in trials]) for key in trials[0]}
        for name in spec.labelled:
            for nodes in [name, *(HOP_BLOCK.format(hops, name) for hops in range(len(fanout)))]:
                self.lengths["nodes", nodes] = max(self.lengths["nodes", nodes], self.batch_size + unlabelled)
        for key, least in self._seeds_alone(whole).items():
            self.lengths[key] = max(self.lengths[key], _with_room([least]))

    def arrays(self, step: int) -> tuple[Any, Any]:
        """One batch, packed for `packing.assemble`."""
        fanout = list(self.fanout)
        while True:
            subgraph, readout = self._draw(step, fanout)
            if all(needed <= self.lengths[key] for key, needed in needed_lengths(subgraph).items()):
                break
            fanout[max(hop for hop, count in enumerate(fanout) if count)] //= 2
        return pack(subgraph, self.lengths), pack_readout(self.spec, readout, subgraph.sizes, self.batch_size)

    def tensor(self, step: int) -> Any:
        """One batch."""
        return assemble(self.spec, *self.arrays(step))

    def dataset(self) -> tf.data.Dataset:
        """One epoch. Each pass over the dataset is the next epoch."""
        epochs, steps = itertools.count(), self.steps_per_epoch

        def next_epoch() -> range:
            first = next(epochs) * steps
            return range(first, first + steps)

        numbers = tf.data.Dataset.from_generator(next_epoch, output_signature=tf.TensorSpec((), tf.int64))
        return self._pipeline(numbers).apply(tf.data.experimental.assert_cardinality(steps))

    def stream(self, start: int = 0, stride: int = 1) -> tf.data.Dataset:
        """Batches `start`, `start + stride` and so on, without end."""
        return self._pipeline(tf.data.Dataset.counter(start, stride))

    def _pipeline(self, numbers: tf.data.Dataset) -> tf.data.Dataset:
        example = self.arrays(0)
        parts = tf.nest.flatten(example)

        def batch(step: tf.Tensor) -> Any:
            drawn = tf.numpy_function(
                lambda step: tf.nest.flatten(self.arrays(int(step))), [step], [part.dtype for part in parts]
            )
            shaped = [tf.ensure_shape(tensor, part.shape) for tensor, part in zip(drawn, parts, strict=True)]
            return assemble(self.spec, *tf.nest.pack_sequence_as(example, shaped))

        return as_written(numbers.map(batch).prefetch(2))

    def _draw(self, step: int, fanout: Sequence[int]) -> tuple[Subgraph, Readout]:
        """A sampled subgraph, and its readout by flat index within it."""
        epoch, turn = divmod(step, self.steps_per_epoch)
        chosen = self.readout.take(np.sort(self._order(epoch)[turn :: self.steps_per_epoch]))
        rng = np.random.default_rng([self.seed, 1, step])
        seeds = np.union1d(chosen.node, rng.choice(self.others, self.unlabelled))
        bounds = np.searchsorted(seeds, self._starts)
        by_type = {
            name: seeds[bounds[i] : bounds[i + 1]] - self._starts[i]
            for i, name in enumerate(self.spec.widths)
        }
        kinds = np.searchsorted(self._starts, chosen.node, side="right") - 1
        rows = np.searchsorted(seeds, chosen.node) - bounds[kinds]
        subgraph = self.sampler.sample(by_type, fanout, rng)
        return subgraph, replace(chosen, node=rows + np.cumsum([0, *subgraph.sizes.values()])[kinds])

    def _seeds_alone(self, whole: Subgraph) -> dict[tuple[str, str], int]:
        """Room for the features of any seeds without neighbours, so that shrinking a batch always ends."""
        lengths = {}
        for name in self.spec.labelled:
            if ("edges", FEATURES + name) in self.lengths:
                counts = np.sort(np.diff(whole.features[name].indptr))[-(self.batch_size + self.unlabelled) :]
                padded_rows = max(len(counts), min(counts.sum(), self.spec.widths[name]))
                lengths["edges", FEATURES + name] = int(counts.sum() + FEATURE_BUNDLE * (padded_rows + 1))
        return lengths


def as_written(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Keeps `tf.data` from rewriting a pipeline at each epoch, which costs more than it gains."""
    options = tf.data.Options()
    options.experimental_optimization.apply_default_optimizations = False
    options.autotune.enabled = False
    return dataset.with_options(options)


def _with_room(lengths: list[int]) -> int:
    """A length that few batches will pass, in whole bundles."""
    return FEATURE_BUNDLE * int(np.ceil((max(lengths) + 2 * np.std(lengths)) / FEATURE_BUNDLE))
