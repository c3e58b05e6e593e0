"""Keeps a process that trains again and again from growing. TensorFlow has no public way to do either part.

Both rest on internals of the TensorFlow series that the package pins, and `tests/training/test_memory.py`
fails if they change.
"""

import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf
from tensorflow.core.framework import tensor_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import context

# TensorFlow knows a resource's type by `Hash64(typeid(T).name())`. This is that of its `XlaDeviceCompiler`.
COMPILER_TYPE = 0x6B406BD7CBE180FF
_SET_STACK_TRACE = pywrap_tf_session.TF_SetOpStackTrace


@contextmanager
def without_op_stacks() -> Iterator[None]:
    """Operations that are traced meanwhile keep no Python stack, like those of a loaded SavedModel.

    Compiling a function copies each operation's stack as text, and never frees it: about 20 kB an operation.
    Python's own tracebacks are not affected. TensorFlow's `StackTraceFilter` is no way out, because XLA
    crashes on a stack that was filtered to nothing.
    """
    pywrap_tf_session.TF_SetOpStackTrace = lambda operation, stack: None
    try:
        yield
    finally:
        pywrap_tf_session.TF_SetOpStackTrace = _SET_STACK_TRACE


def drop_compiled_programs() -> None:
    """Empties the CPU's cache of XLA programs, which never evicts one. Live functions compile again.

    A program must not be freed while it runs, so this does nothing while another thread is in TensorFlow.
    """
    others = [top for thread, top in sys._current_frames().items() if thread != threading.get_ident()]
    packages = {
        str(frame.f_globals.get("__name__")).partition(".")[0]
        for top in others
        for frame, _ in traceback.walk_stack(top)
    }
    if packages & {"tensorflow", "keras", "tf_keras"}:
        return
    with tf.device("CPU:0"):
        handle = tensor_pb2.TensorProto(dtype=tf.resource.as_datatype_enum)
        handle.resource_handle_val.add(
            device=tf.negative(0.0).device,
            container="localhost",
            name="xla_device_compiler",
            hash_code=COMPILER_TYPE,
        )
        resource = tf.io.parse_tensor(handle.SerializeToString(), tf.resource)
        tf.raw_ops.DestroyResourceOp(resource=resource, ignore_lookup_error=True)
    context.context().clear_kernel_cache()  # it keeps a kernel for every function that was ever called
