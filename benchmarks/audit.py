"""The audit on planted faults, beside simple baselines.

python -m benchmarks.audit [--graph citeseer] [--seeds 3]
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import tensorflow as tf
from sklearn.metrics import roc_auc_score

import tf_coalign as coalign
from benchmarks import graphs
from benchmarks.cache import Metrics, kept
from benchmarks.script import parser, row
from benchmarks.trials import CODE, graph_of
from tf_coalign.audit.context import AuditContext
from tf_coalign.graph.view import view_of
from tf_coalign.graph.view.view import merged
from tf_coalign.io.tables import Tables
from tf_coalign.ops.feature_matrix import SparseFeatures
from tf_coalign.ops.random_masks import RandomMasks

SHARE = 0.1  # of the edges removed, and of the training labels flipped
EXPLAINED = 20
REMOVED_WORDS = 3

Rows = Iterator[tuple[str, str, float]]  # row, column, value


def keys(tables: Tables, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    return np.minimum(source, target).astype(np.int64) * tables.node_count + np.maximum(source, target)


def edge_keys(tables: Tables) -> np.ndarray:
    return keys(tables, tables.relations[0].source, tables.relations[0].target)


def listed(run: coalign.Run, frame) -> tuple[np.ndarray, np.ndarray]:
    ids = AuditContext(run).ids
    return ids.get_indexer(frame["source"]), ids.get_indexer(frame["target"])


def wrong_edges(name: str, run: coalign.Run, clean: Tables) -> Rows:
    frame = coalign.audit.wrong_edges(run, None)
    planted = ~np.isin(keys(clean, *listed(run, frame)), edge_keys(clean))
    for column, suspicion in [
        ("Audit", frame["score"]),
        ("Content cosine", -frame["content_similarity"]),
        ("Shared neighbours", -frame["shared_neighbours"]),
    ]:
        yield f"{name}, ROC AUC", column, roc_auc_score(planted, suspicion)


def missing_edges(run: coalign.Run, removed: np.ndarray) -> Rows:
    """The baselines score all pairs. A pair that the audit does not list is tied for last."""
    tables, frame, links = (
        run.graph.tables,
        coalign.audit.missing_edges(run, None),
        AuditContext(run).adjacency,
    )
    (unit,), count = run.graph.unit_rows.values(), tables.node_count
    unlinked = np.random.default_rng(0).permutation(np.flatnonzero(np.triu(links.toarray() == 0, 1)))
    audit, real = (
        sp.csr_array((frame["score"], listed(run, frame)), (count, count)),
        np.isin(unlinked, removed),
    )
    for column, matrix in [
        ("Audit", audit),
        ("Content cosine", sp.csr_array(unit @ unit.T)),
        ("Shared neighbours", links @ links),
    ]:
        scores = matrix.toarray().ravel()[unlinked]
        found = real[np.argsort(-scores, kind="stable")]
        yield "10% of edges removed, ROC AUC over all unlinked pairs", column, roc_auc_score(real, scores)
        yield "The same, share of the first 100 that were removed", column, found[:100].mean()
        yield (
            "The same, share found in a list as long as the edges",
            column,
            found[: links.nnz // 2].sum() / real.sum(),
        )


def flipped_labels(run: coalign.Run, flipped: np.ndarray) -> Rows:
    frame = coalign.audit.doubted_labels(run, None)
    planted = frame["id"].isin(AuditContext(run).ids[flipped])
    for column, doubt in [("Audit", frame["score"]), ("Model's probability", -frame["label_probability"])]:
        yield "10% of training labels flipped, ROC AUC", column, roc_auc_score(planted, doubt)


def explanations(run: coalign.Run, rng: np.random.Generator) -> Rows:
    """The fall in log odds when what is named first, or a random input of the same node, is set to zero."""
    context, (name,) = AuditContext(run), run.graph.features
    view = view_of(run.graph.tensor(content=run.model.reads_content), run.graph.spec)
    (edges,), words, names = view.edge_sets, view.features[name].entries, run.graph.encoders[name].names

    predicted = run.answers(run.graph.nodes())["probabilities"].argmax(axis=1)

    def without(links, node, others, *, both_ways):
        source, target = np.asarray(links.source), np.asarray(links.edge_targets)
        gone = (target == node) & np.isin(source, others) | both_ways & (source == node) & np.isin(
            target, others
        )
        return links.weight * ~gone

    @tf.function(autograph=False)
    def logits(edge_weights, word_weights):
        features = {name: SparseFeatures(words.weighted(word_weights))}
        edge_sets = (edges.weighted(edge_weights),)
        adjacency = merged(edge_sets, type(view.adjacency), view.count)
        changed = replace(view, edge_sets=edge_sets, adjacency=adjacency, features=features)
        return run.model.forward(changed, RandomMasks()).logits

    def odds(node, neighbours=(), features=()):
        weights = (
            without(edges, node, neighbours, both_ways=True),
            without(words, node, features, both_ways=False),
        )
        return float(run.model.head.evidence(logits(*weights)[node], predicted[node]))

    test = run.graph.nodes("test")
    for node in rng.choice(test[context.degree[test] > 1], EXPLAINED, replace=False):
        why, before = coalign.audit.explain(run, context.ids[node], top=None), odds(node)
        own = why.features[why.features["where"] == "own"].nlargest(REMOVED_WORDS, "effect")
        held = run.graph.features[name][[node]].indices
        for column, neighbours, features in [
            (
                "Audit",
                context.ids.get_indexer(why.neighbours.nlargest(1, "effect")["id"]),
                [names.index(word) for word in own["feature"]],
            ),
            (
                "Random",
                rng.choice(context.adjacency[[node]].indices, 1),
                rng.permutation(held)[:REMOVED_WORDS],
            ),
        ]:
            yield "Fall in log odds without one neighbour", column, before - odds(node, neighbours=neighbours)
            yield "Fall in log odds without three words", column, before - odds(node, features=features)


def measure(name: str, seed: int, model: str, settings: dict) -> Rows:
    def train(tables: Tables) -> coalign.Run:
        return coalign.train(graph_of(tables), model, seed=seed, verbose=False, **settings)

    rng, clean = np.random.default_rng(seed), graphs.load(name)
    yield from wrong_edges("As many random edges again", train(graphs.load(f"{name}-noise100", seed)), clean)
    yield from wrong_edges(
        "Metattack 25%", train(graphs.load(f"{name}-meta25")), graphs.load(f"{name}-meta0")
    )

    (given,) = clean.relations
    stay = rng.permutation(len(given.source)) >= SHARE * len(given.source)
    thinned = replace(given, source=given.source[stay], target=given.target[stay], weight=given.weight[stay])
    run = train(replace(clean, relations=(thinned,)))
    yield from missing_edges(run, edge_keys(clean)[~stay])
    yield from explanations(run, rng)

    nodes, labels = clean.labels.nodes("train"), clean.labels.matrix.toarray()
    flipped = rng.choice(nodes, round(SHARE * len(nodes)), replace=False)
    for node in flipped:
        labels[node] = np.roll(labels[node], rng.integers(1, labels.shape[1]))
    run = train(replace(clean, labels=replace(clean.labels, matrix=sp.csr_array(labels))))
    yield from flipped_labels(run, flipped)


def main() -> None:
    arguments = parser(__doc__, "seeds", "updates", "results")
    arguments.add_argument("--graph", choices=["cora", "citeseer"], default="cora")
    arguments.add_argument("--model", default="coalign")
    arguments.add_argument("--recipe", help="one of CoAlign's recipes, in place of the search")
    given = arguments.parse_args()
    settings = {"updates": given.updates, "options": {"recipe": given.recipe} if given.recipe else {}}

    def listing(seed: int) -> Metrics:
        return {
            "rows": [(*names, float(v)) for *names, v in measure(given.graph, seed, given.model, settings)]
        }

    table, code = defaultdict(lambda: defaultdict(list)), [*CODE, Path(__file__)]
    for seed in range(given.seeds or 3):
        name = f"{given.graph}_{given.model}_audit_{seed}"
        for task, column, value in kept(
            given.results, name, partial(listing, seed), code=code, settings=settings
        )["rows"]:
            table[task][column].append(value)
    row("Task", "Audit", "Baselines", header=True)
    for task, columns in table.items():
        audit, *others = [(column, np.mean(values)) for column, values in columns.items()]
        row(task, f"{audit[1]:.3f}", ", ".join(f"{column.lower()} {value:.3f}" for column, value in others))


if __name__ == "__main__":
    main()
