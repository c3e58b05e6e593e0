"""Training again and again in one process leaves nothing behind."""

import gc
import threading
import weakref

import keras
import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework.ops import _gradient_registry

import tf_coalign as coalign
from tests.small_graphs import plain_graph
from tf_coalign.training.compiler_memory import drop_compiled_programs, without_op_stacks


def alive():
    gc.collect()
    kinds = [type(one) for one in gc.get_objects()]
    return {
        **{kind: sum(issubclass(k, kind) for k in kinds) for kind in (tf.Graph, keras.Model, tf.Variable)},
        # Keras's optimizer leaves one more entry in each trace, by `all_reduce`, which holds no graph.
        "gradients": sum(
            type(entry["type"]) is weakref.CallableProxyType
            for entry in _gradient_registry._registry.values()
        ),
        "functions": len(context.context().list_function_names()),
        "threads": threading.active_count(),
    }


def test_a_second_fit_leaves_no_more_than_the_first(tmp_path):
    graph, counts = plain_graph(), []
    for seed in range(2):
        coalign.train(graph, "gcn", seed=seed, updates=2, out=tmp_path / str(seed))
        counts.append(alive())
    assert counts[1] == counts[0]

    model = coalign.GCN(graph.spec)  # what is still held is counted
    model.compile()
    step = tf.function(model.train_step, jit_compile=True, autograph=False)
    step.get_concrete_function(graph.tensor("train"))
    assert all(
        count > counts[0][kind] for kind, count in alive().items() if kind not in ("functions", "threads")
    )


def test_compiled_programs_are_dropped_unless_another_thread_may_run_one(monkeypatch):
    """Without leave to ignore it, TensorFlow reports a cache that is not there."""
    double, destroy, found = tf.function(lambda x: 2 * x, jit_compile=True), tf.raw_ops.DestroyResourceOp, []

    def watched(resource, ignore_lookup_error):
        try:
            found.append(destroy(resource=resource, ignore_lookup_error=False) or True)
        except tf.errors.NotFoundError:
            found.append(False)

    monkeypatch.setattr(tf.raw_ops, "DestroyResourceOp", watched)
    for _ in range(2):
        with tf.device("CPU:0"):
            assert double(tf.constant(2.0)) == 4
        drop_compiled_programs()
    drop_compiled_programs()
    assert found == [True, True, False]

    inside, leave = threading.Event(), threading.Event()
    other = threading.Thread(target=tf.nest.map_structure, args=(lambda _: (inside.set(), leave.wait()), [0]))
    other.start()
    inside.wait()
    drop_compiled_programs()
    leave.set()
    other.join()
    assert len(found) == 3


def test_traced_operations_keep_no_python_stack():
    def frames():
        traced = tf.function(lambda: tf.negative(1.0), autograph=False).get_concrete_function()
        return len(traced.graph.get_operations()[0].traceback or ())

    with without_op_stacks():
        assert not frames()
    assert frames()
