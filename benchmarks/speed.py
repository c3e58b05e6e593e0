"""Training speed beside PyTorch Geometric and TF-GNN's sampler, in CPU time, each pair in one run.

    python -m benchmarks.speed --core 0 --peer PEER default gcn hane all_pairs
    python -m benchmarks.speed --core 0 memory
    TF_USE_LEGACY_KERAS=1 python -m benchmarks.speed --core 0 sampler

For `hane`, PEER also needs pyg-lib or torch-sparse.
"""

import importlib
import os
import resource
import tempfile
import time
from collections.abc import Callable

import numpy as np
import tensorflow as tf

import tf_coalign as coalign
from benchmarks.peer import run_pyg
from benchmarks.peers.timing import seconds
from benchmarks.script import parser, row, run_command
from benchmarks.trials import load
from tf_coalign.graph._tfgnn import tfgnn


def report(work: str, ours: float, theirs: float, peer: str) -> None:
    times = (f"{taken:.1f} s" if taken >= 2 else f"{1000 * taken:,.1f} ms" for taken in (ours, theirs))
    row(work, *times, f"{theirs / ours:.2f}", peer)


def gcn(peer: str) -> None:
    for name, epochs in [("cora", 30), ("pubmed", 10), ("aminer", 2)]:
        graph = load(name, 0)
        model = coalign.GCN(graph.spec, hidden=64, weight_decay=5e-4, seed=0)
        model.compile()
        train, val = (graph.dataset(split, content=False) for split in ("train", "val"))
        ours = seconds(lambda: model.fit(train, validation_data=val, epochs=epochs, verbose=0), 2)  # noqa: B023
        best = min(run_pyg(peer, "gcn", graph, 64)[0].items(), key=lambda item: item[1])
        report(f"GCN update through `fit`, {name}", ours / (10 * epochs), best[1], best[0])


def hane(peer: str) -> None:
    graph = load("aminer-doc2vec", 0)
    model = coalign.HANE(graph.spec, seed=0)
    model.compile()
    batches = graph.dataset("train", batch_size=512, content=False)
    ours = seconds(lambda: model.fit(batches, verbose=0), 2)
    for form, theirs in run_pyg(peer, "hane", graph)[0].items():
        report("Sampled HANE epoch, aminer", ours, theirs, form)


def default(peer: str) -> None:
    """Both fits leave out imports and reading. Ours includes tracing and compiling."""
    graph = load("cora", 0)
    theirs, their_command = run_pyg(peer, "gat", graph)
    with tempfile.TemporaryDirectory() as scratch:
        command = run_command("train", "--dataset", "cora", "--out", f"{scratch}/run").cpu
    for module in ("training.training", "report"):
        importlib.import_module(f"tf_coalign.{module}")
    start = time.process_time()
    accuracy = coalign.train(graph, verbose=False).metrics["test"]["accuracy"]
    fit = time.process_time() - start
    example = f"The GAT example's 200 epochs: {100 * theirs['accuracy']:.1f} against our {100 * accuracy:.1f}"
    report("The default's whole command, cora", command, their_command, example)
    report("Only the fit, with compiling", fit, theirs["fit"], "The same")


def _all_pairs_step(name: str) -> Callable[[], object]:
    graph = load(name, 0)
    model = coalign.CoGL(graph.spec, pairs="all", seed=0)
    model.compile()
    tensor = graph.tensor("train")
    return lambda: model.train_on_batch(tensor)


def all_pairs(peer: str) -> None:
    ours = seconds(_all_pairs_step("cora"), 10)
    for form, theirs in run_pyg(peer, "all_pairs", load("cora", 0))[0].items():
        report("CoGL's whole all-pairs step, cora", ours, theirs, f"{form}, Eq. 3 and 4 only")


def memory(peer: str) -> None:
    """Run it alone: the peak is the whole process's."""
    _all_pairs_step("pubmed")()
    print(
        f"All pairs on pubmed: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"
    )


def sampler(peer: str) -> None:
    """Both samplers take 25 and 10 neighbours over the same edges, and fetch the same dense features."""
    if os.environ.get("TF_USE_LEGACY_KERAS") != "1":
        raise SystemExit("TF-GNN's sampler is a Keras 2 model. Set TF_USE_LEGACY_KERAS=1.")
    from tensorflow_gnn.experimental import sampler as theirs

    nodes, rng = 100_000, np.random.default_rng(0)
    features = rng.normal(size=(nodes, 128)).astype(np.float32)
    graph = coalign.read_graph(
        features, rng.integers(nodes, size=(300_000, 2)), label=rng.integers(8, size=nodes)
    )
    batches = graph.dataset("train", batch_size=512, content=False).take(20)
    ours = seconds(lambda: sum(1 for _ in batches), 2) / 20
    target, source = next(iter(graph.edges.values())).matrix.nonzero()
    whole = tfgnn.homogeneous(tf.constant(source), tf.constant(target), node_features=tf.constant(features))
    builder = tfgnn.sampler.SamplingSpecBuilder(tfgnn.create_schema_pb_from_graph_spec(whole))
    model = theirs.create_sampling_model_from_spec(
        tfgnn.create_schema_pb_from_graph_spec(whole),
        builder.seed(tfgnn.NODES).sample(25, tfgnn.EDGES).sample(10, tfgnn.EDGES).build(),
        lambda op: theirs.InMemUniformEdgesSampler.from_graph_tensor(
            whole, op.edge_set_name, sample_size=op.sample_size, name=op.op_name
        ),
        lambda name: theirs.InMemIndexToFeaturesAccessor.from_graph_tensor(whole, name),
        seed_node_dtype=tf.int32,
    )
    seeds = tf.data.Dataset.from_tensor_slices(graph.nodes("train").astype(np.int32)).batch(512).take(5)
    sampled = seeds.map(
        lambda batch: model(tf.RaggedTensor.from_row_lengths(batch, tf.ones_like(batch))), tf.data.AUTOTUNE
    )
    report(
        "A batch of 512 seeds, synthetic",
        ours,
        seconds(lambda: sum(1 for _ in sampled), 1) / 5,
        "TF-GNN in memory",
    )


JOBS = {job.__name__: job for job in (default, gcn, hane, all_pairs, memory, sampler)}

if __name__ == "__main__":
    options = parser(__doc__, "peer")
    options.add_argument("jobs", nargs="+", choices=JOBS)
    arguments = options.parse_args()
    row("Work", "tf_coalign", "Peer", "Ratio", "The peer's set-up", header=True)
    for job in sorted(arguments.jobs, key=list(JOBS).index):  # `default` must find nothing warmed up
        JOBS[job](arguments.peer)
