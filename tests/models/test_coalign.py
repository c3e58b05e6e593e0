import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from tests import reference as ref
from tests.small_graphs import plain_graph, typed_graph
from tf_coalign import CoAlign, InputError, Recipe, read_graph
from tf_coalign.graph.view import view_of
from tf_coalign.models.coalign import RAMP_UPDATES
from tf_coalign.models.recipe import RECIPES
from tf_coalign.ops.random_masks import RandomMasks

EVERY_LOSS = Recipe(
    "every loss", hidden=6, first_hops=(0.5, 0.3, 0.2), second_hops=(0.2, 0.4, 0.4), gamma=0.3, tau=2,
    agreement=2, scale=3, idf=1, content_loss=0.5,
    feature_dropout=0, node_dropout=0, hidden_dropout=0,
)  # fmt: skip


def unit(rows):
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def smooth(matrix, hops):
    return sum(weight * np.linalg.matrix_power(matrix, hop) for hop, weight in enumerate(hops))


def test_the_objective(check_against):
    graph, recipe = plain_graph(48, sparse=False), EVERY_LOSS
    model = CoAlign(graph.spec, recipe=recipe, seed=1)
    model.compile()
    model.optimizer.iterations.assign(RAMP_UPDATES)
    variables = [model.first.projection.kernels[0], model.second.kernel]
    x, given = ref.dense(graph.features["node"]), ref.adjacency(graph.tables)
    near = ref.dense(graph.content_neighbours["node"]) > 0
    content = near / near.sum(axis=1, keepdims=True)

    def branch(weights, first, second):
        return second @ ref.relu(first @ (recipe.scale * x) @ weights[0]) @ weights[1]

    def topology(weights, trust):
        p = (1 - recipe.gamma) * ref.normalised(given * trust) + recipe.gamma * content
        return branch(weights, smooth(p, recipe.first_hops), smooth(p, recipe.second_hops))

    def trust_by(logits):
        predicted = unit(softmax(logits, axis=1))
        return np.exp(-recipe.tau * (1 - predicted @ predicted.T))

    start = [ref.dense(variable.numpy()) for variable in variables]
    teacher = topology(start, trust_by(topology(start, 1)))  # constants: no gradient flows through them
    train, labels = graph.nodes("train"), ref.dense(graph.tables.labels.matrix)
    target, counts = softmax(2 * teacher, axis=1), labels[graph.nodes("val")].sum(axis=0) + 1
    for _ in range(3):
        target *= counts / target.sum(axis=0)
        target /= target.sum(axis=1, keepdims=True)

    def fits(logits):
        apart = ((softmax(logits, axis=1) - target) ** 2).sum(axis=1).mean()
        return ref.cross_entropy(logits[train], labels[train]) + recipe.agreement * apart

    def expected(weights):
        by_content = branch(weights, *[smooth(content, (0.5, 0.5))] * 2)
        return fits(topology(weights, trust_by(teacher))) + recipe.content_loss * fits(by_content)

    tensor = graph.tensor("train")

    def loss():
        view = view_of(tensor, graph.spec)
        terms = model.loss_terms(view, model.forward(view, RandomMasks(1)))
        return sum(weight * value for weight, value in terms.values())

    check_against(loss, variables, expected)


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_a_recipe_answers_the_same_alone_and_among_others(make):
    graph = make()
    shared = CoAlign(graph.spec, recipe=[replace(recipe, hidden=8) for recipe in RECIPES.values()], seed=0)
    answers = []
    for recipe in shared.dials.recipes:
        shared.select(recipe)
        answers.append(shared(graph.tensor()).numpy())
        alone = CoAlign(graph.spec, recipe=recipe, seed=0)
        np.testing.assert_allclose(answers[-1], alone(graph.tensor()), atol=1e-6)
    assert len({answer.tobytes() for answer in answers}) == len(RECIPES)


@pytest.mark.parametrize("make", [plain_graph, typed_graph])
def test_no_node_sees_its_own_label(make):
    graph = make()
    model, labels = CoAlign(graph.spec, recipe="mixed", seed=0), graph.tables.labels
    before = model(graph.tensor()).numpy()
    for node in graph.nodes("train")[:3]:
        matrix = labels.matrix.tolil()
        matrix[[node]] = np.roll(matrix[[node]].toarray(), 1)
        after = model(graph.with_labels(replace(labels, matrix=matrix.tocsr())).tensor()).numpy()
        np.testing.assert_allclose(after[node], before[node], atol=1e-6)
        assert np.abs(after - before).max() > 1e-3


def test_a_model_from_its_config_is_the_same_model(example_files):
    graph = read_graph(*example_files, label="topic")
    model = CoAlign(graph.spec, recipe=replace(RECIPES["blended"], idf=0.5), seed=3)
    copy = CoAlign.from_config(json.loads(json.dumps(model.get_config())))
    assert np.ptp(copy.weighting.factors[0].numpy()) > 0
    np.testing.assert_array_equal(copy(graph.tensor()), model(graph.tensor()))


@pytest.mark.parametrize("recipe", ["sceptical", "mixed"])
def test_a_training_call_needs_no_compile(recipe):
    graph = plain_graph()
    model = CoAlign(graph.spec, recipe=recipe, seed=0)
    first, second = (model(graph.tensor("train"), training=True).numpy() for _ in range(2))
    np.testing.assert_allclose(first.sum(axis=1), 1, atol=1e-5)
    assert not np.array_equal(first, second)


def test_a_dataset_without_content_is_named_as_the_cause():
    graph = plain_graph()
    model = CoAlign(graph.spec)
    model.compile()
    for method in (model.fit, model.predict):
        with pytest.raises(InputError, match="`content=False`"):
            method(graph.dataset("train", content=False), verbose=0)


def test_an_unknown_recipe_is_refused():
    with pytest.raises(InputError, match=r"`recipe` must be one of .*'sceptical'.* Received: 'skeptic'"):
        CoAlign(plain_graph().spec, recipe="skeptic")
