"""Keeps a process that trains again and again from growing. TensorFlow has no public way to do either part.

Both rest on internals of the TensorFlow series that the package pins, and `tests/training/test_memory.py`
fails if they change.
"""

import inspect
import sys
import threading
import traceback

import tensorflow as tf
from tensorflow.core.framework import tensor_pb2
from tensorflow.python.eager import context
from tensorflow.python.util import tf_stack

# TensorFlow knows a resource's type by `Hash64(typeid(T).name())`. This is that of its `XlaDeviceCompiler`.
COMPILER_TYPE = 0x6B406BD7CBE180FF


class WithoutOpTraces(tf_stack.StackTraceFilter):  # type: ignore[misc]
    """A context in which the operations that this thread traces keep almost none of the Python stack.

    Compiling a function copies each operation's Python stack as text, and never frees it: about 20 kB an
    operation. Python's own tracebacks are not affected.
    """

    def get_filtered_filenames(self) -> set[str]:
        """All modules but the one that makes every operation, since XLA crashes on a stack of no frames."""
        files = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
        return {file for file in files if isinstance(file, str)} - {inspect.getfile(tf.Operation)}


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
