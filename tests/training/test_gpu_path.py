"""What a GPU needs of every model, checked without one against TensorFlow's registry of kernels."""

import re
import threading
from contextlib import contextmanager
from functools import cache

import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.eager import context
from tensorflow.python.eager.polymorphic_function.polymorphic_function import Function
from tensorflow.python.framework import kernels, op_callbacks

import tf_coalign as coalign
from tests.small_graphs import typed_graph
from tests.training.quick import EVERY_PART
from tf_coalign.graph.batches.loader import NeighbourLoader
from tf_coalign.models.step_runner import Resident
from tf_coalign.ops.sparse_adjacency import in_xla
from tf_coalign.registry import MODELS, model_class
from tf_coalign.training.plan import precomputes

OPTIONS = {
    "coalign": {"recipe": [EVERY_PART, coalign.Recipe("other", second_hops=(1,))]},
    "hane": {"hidden": 8},
    "residual": {"depth": 1},
}
INPUT_PIPELINE = re.compile(r"Dataset|Iterator")  # `tf.data` runs on the host on purpose
NEVER_RUN = {"Placeholder", "PlaceholderWithDefault"}  # a traced function's arguments


@cache
def gpu_kernels(op):
    return [
        k for k in kernels.get_registered_kernels_for_op(op).kernel if k.device_type in ("GPU", "DEFAULT")
    ]


def types(attr):
    """The numbers of the dtypes in an attribute, which is an `AttrValue` in a traced operation."""
    if isinstance(attr, tf.compat.v1.AttrValue):
        return {attr.type, *attr.list.type} - {0}
    return {tf.as_dtype(one).as_datatype_enum for one in tf.nest.flatten(attr)}


def has_gpu_kernel(op, attrs):
    return any(
        all(types(attrs[limit.name]) <= {*limit.allowed_values.list.type} for limit in kernel.constraint)
        for kernel in gpu_kernels(op)
    )


def on_the_host_on_purpose(op, outputs, graph):
    if graph is None:
        return INPUT_PIPELINE.search(op) or "CPU" in context.context().device_name
    placed = any("CPU" in output.op.device for output in outputs)
    while graph is not None and not INPUT_PIPELINE.search(getattr(graph, "name", "")):
        graph = getattr(graph, "outer_graph", None)
    return placed or graph is not None or INPUT_PIPELINE.search(op) or op in NEVER_RUN


@contextmanager
def gpu_faults():
    """Yields the faults among all operations that are traced or run eagerly meanwhile, and the ops in XLA."""
    faults, compiled = set(), set()

    def check(op, inputs, attrs, outputs, op_name=None, graph=None):
        op = tf.compat.as_str(op)
        attrs = dict(zip(map(tf.compat.as_str, attrs[::2]), attrs[1::2], strict=True)) if attrs else {}
        if in_xla():
            compiled.add(op)
        if op.startswith("LookupTable") or (
            re.search("Variable|Resource", op)
            and types(attrs.get("dtype", [])) & types([tf.int32, tf.string])
        ):
            faults.add(f"{op} uses a resource that can only live on the host")
        elif not (in_xla() or on_the_host_on_purpose(op, outputs, graph) or has_gpu_kernel(op, attrs)):
            faults.add(f"{op} has no GPU kernel for {[tensor.dtype.name for tensor in outputs]}")

    op_callbacks.add_op_callback(check)
    try:
        yield faults, compiled
    finally:
        op_callbacks.remove_op_callback(check)


@pytest.fixture
def only_tracing(monkeypatch):
    """The package's compiled functions are traced, and then answer with ones instead of running."""
    call = Function.__call__

    def trace(function, *arguments, **options):
        inner = getattr(function.python_function, "func", function.python_function)  # of a partial
        if not (tf.executing_eagerly() and inner.__module__.startswith("tf_coalign")):
            return call(function, *arguments, **options)
        outputs = function.get_concrete_function(*arguments, **options).structured_outputs
        return tf.nest.map_structure(lambda x: x if x is None else tf.ones(x.shape, x.dtype), outputs)

    monkeypatch.setattr(Function, "__call__", trace)


@pytest.fixture(scope="module")
def graph():
    return typed_graph()


def make(name, graph):
    if name == "ensemble":
        members = [make("aggregates", graph), make("gcn", graph)]
        return coalign.Ensemble(graph.spec, members=members, factors=[0.5, 0.5])
    return model_class(name)(graph.spec, seed=0, **OPTIONS.get(name, {}))


def use(model, graph, **options):
    """Everything that a run, `fit`, `evaluate` and `predict` do with a model."""
    model.compile(steps_per_execution=1, **options)
    content = {"content": model.reads_content}
    if not isinstance(model, coalign.Ensemble):
        model.fit(graph.dataset("train", **content), verbose=0)
        if not precomputes(model):
            unlabelled = 4 * model.reads_unlabelled
            batches = graph.dataset("train", batch_size=99, fanout=(2, 2), unlabelled=unlabelled, **content)
            model.fit(batches, verbose=0)
    model.evaluate(graph.dataset("val", **content), verbose=0)
    model.predict(graph.dataset("test", **content))
    if model.run_eagerly:
        model.infer(graph.whole(**content), states=True)
    else:
        model.scorer(graph.whole(**content), graph.nodes("val"))()


@pytest.mark.usefixtures("only_tracing")
@pytest.mark.parametrize("name", [*MODELS, "ensemble"])
@pytest.mark.parametrize("xla", [True, False], ids=["compiled", "op by op, as under replicas"])
def test_a_gpu_can_run_every_model(graph, name, xla):
    with gpu_faults() as (faults, compiled):
        use(make(name, graph), graph, run_eagerly=not xla)
    assert not faults
    assert ("MatMul" in compiled) == xla


class Counting(coalign.ContentOnly):
    def __init__(self, spec, **options):
        super().__init__(spec, **options)
        self.count = self.add_weight(shape=(), dtype="int32", initializer="ones", trainable=False)

    def project(self, graph, masks):
        return super().project(graph, masks) * tf.cast(self.count.value, tf.float32)


class Spelling(coalign.ContentOnly):
    def project(self, graph, masks):
        projected = super().project(graph, masks)
        return projected + tf.stop_gradient(tf.strings.to_number(tf.strings.as_string(projected)))


@pytest.mark.usefixtures("only_tracing")
@pytest.mark.parametrize(
    ("planted", "options", "fault"),
    [
        (Counting, {}, "ReadVariableOp uses a resource"),
        (Spelling, {"jit_compile": False}, "AsString has no GPU kernel"),
        (Spelling, {"run_eagerly": True}, "AsString has no GPU kernel"),
    ],
)
def test_a_planted_fault_is_found(graph, planted, options, fault):
    model = planted(graph.spec)
    model.compile(**options)
    with gpu_faults() as (faults, _):
        model.predict(graph.dataset("test"))
    assert any(fault in found for found in faults)


def test_a_kernel_counts_only_for_its_own_types():
    assert has_gpu_kernel("VarHandleOp", {"dtype": tf.float32})
    assert not has_gpu_kernel("VarHandleOp", {"dtype": tf.int32})


@pytest.mark.parametrize(
    ("name", "options"), [("cogl", {"pairs": "all"}), ("coalign", {"recipe": "sceptical"})]
)
def test_a_step_lowers_to_stablehlo_whole(example_graph, name, options):
    model = model_class(name)(example_graph.spec, seed=0, **options)
    model.compile()
    step = tf.function(model.train_step, jit_compile=True, autograph=False)
    program = step.experimental_get_compiler_ir(example_graph.tensor("train"))(stage="stablehlo")
    operations = set(re.findall(r"\b(?:stablehlo|mhlo|tf)\.\w+", program))
    assert {"stablehlo.gather", "stablehlo.sqrt"} <= operations  # the pooling, and Adam's update
    assert not [op for op in operations if re.search(r"^tf\.|custom_call|infeed|outfeed|send|recv", op)]


@pytest.mark.usefixtures("eager", "short_epochs")
def test_a_whole_graph_is_placed_on_the_device_once(example_graph, monkeypatch):
    placed, place = [], Resident.__init__

    def count(resident, data):
        place(resident, data)
        placed.append(resident)

    monkeypatch.setattr(Resident, "__init__", count)
    run = coalign.train(example_graph, updates=4, options={"recipe": ["plain", "content-only"]})
    assert sum(map(len, run.history.values())) == 4
    assert len(placed) == 2  # to train on, and to validate on
    assert tf.int32 not in {x.dtype for one in placed for x in one.tensors}  # which would stay on the host


def test_sampled_batches_are_drawn_ahead(example_graph, monkeypatch):
    ahead, arrays = threading.Event(), NeighbourLoader.arrays

    def watched(loader, step):
        if step == 2:
            ahead.set()
        return arrays(loader, step)

    monkeypatch.setattr(NeighbourLoader, "arrays", watched)
    batches = iter(example_graph.batches(16, content=False).stream())
    next(batches)
    assert ahead.wait(120)


def test_an_exports_variables_stay_on_the_host(example_graph, tmp_path):
    version = coalign.export(coalign.GCN(example_graph.spec), example_graph, tmp_path)
    saved = saved_model_pb2.SavedModel.FromString((version / "saved_model.pb").read_bytes())
    handles = [node for node in saved.meta_graphs[0].graph_def.node if node.op == "VarHandleOp"]
    assert {node.device for node in handles} == {"/job:localhost/replica:0/task:0/device:CPU:0"}
