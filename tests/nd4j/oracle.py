"""Real ND4J, called from Python with NumPy arrays.

with Nd4j() as nd4j:
    (total,) = nd4j.execute("add", [x, y])
    largest = nd4j.execute_legacy("reduce_same", 1, x, dimensions=[1])
"""

import os

import numpy as np

from . import wire
from .build import driver_classpath, runnable_binaries
from .child import Child, Nd4jCrash, Nd4jRefusal
from .timing import Timer, declarable_step, legacy_step
from .wire import RankZeroEmpty, rank_zero_empty

__all__ = [
    "Nd4j",
    "Nd4jCrash",
    "Nd4jRefusal",
    "RankZeroEmpty",
    "Timer",
    "declarable_step",
    "legacy_step",
    "rank_zero_empty",
]

_START_TIMEOUT = 300  # The first start unpacks over 300 MB of native code.

# Java cannot call the three integer families. These declarable ops, listed by legacy number, hand
# their operands straight to those kernels.
_INTEGER_FAMILIES = ("scalar_int", "pairwise_int", "broadcast_int")
_INTEGER_OPS = (
    "shift_bits",
    "rshift_bits",
    "cyclic_shift_bits",
    "cyclic_rshift_bits",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
)


class Nd4j:
    """A long-lived ND4J in a child process, started by the first call and again after a crash.

    `binaries` is a key of `build.BINARIES`. `timeout` is the seconds that one call may take.
    """

    def __init__(self, threads: int | None = None, binaries: str | None = None, timeout=60.0):
        self.threads = threads
        self.binaries = binaries or ("avx2" if "avx2" in runnable_binaries() else "generic")
        self.timeout = timeout
        self._classpath = driver_classpath(self.binaries)
        self._child: Child | None = None

    @classmethod
    def with_onednn(cls, threads: int | None = None, timeout=600.0) -> "Nd4j":
        """The build with oneDNN, where this CPU can run one.

        Its convolutions are several times faster, but its lstmLayer is slower and sometimes fails.
        A fair benchmark times this and the default, and reports the better.
        """
        return cls(threads, runnable_binaries()[-1], timeout)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self) -> None:
        """Ends the JVM. Also the cure after an op that may have written out of bounds."""
        if self._child is not None:
            self._child.close()

    @property
    def child(self) -> Child:
        if self._child is None or self._child.closed:
            self._child = Child(self._classpath, self.threads)
            self._child.request("start", {"method": "start"}, _START_TIMEOUT)
        return self._child

    def request(self, method: str, subject="", **fields):
        """Calls a method of the Java driver. `subject` names the call in errors."""
        label = f"{method} {subject}".strip()
        return self.child.request(label, {"method": method, **fields}, self.timeout)

    def op_list(self) -> dict[str, dict]:
        """The descriptor of each name in the registry. A synonym has its op's hash."""
        return self.request("op_list")

    def execute(
        self, name, inputs, iargs=(), targs=(), bargs=(), dargs=(), sargs=(), outputs=None
    ) -> list[np.ndarray]:
        """Runs a declarable op. ND4J writes to copies of `outputs`, and those are returned."""
        results = self.request(
            "execute",
            f"{name}({_describe(inputs)}) iargs={list(iargs)} targs={list(targs)}",
            inputs=[wire.encode(array) for array in inputs],
            outputs=[wire.encode(array) for array in outputs or ()],
            **wire.declarable_call(name, iargs, targs, bargs, dargs, sargs),
        )
        return wire.decode_list(results)

    def execute_legacy(
        self,
        family,
        number,
        x,
        y=None,
        z=None,
        dimensions=None,
        keepdims=False,
        extra=(),
        all_distances=False,
        bias_corrected=True,
    ) -> np.ndarray:
        """Runs a legacy op, never in place.

        For the scalar families `y` is the scalar or, with `dimensions`, one scalar for each TAD.
        A random op that reads nothing takes `x=None` and a `z`. A kernel that needs `extra` and
        gets none crashes. The aggregate family cannot be called.
        """
        if family in _INTEGER_FAMILIES:
            operand = _align_integer_operand(family, np.asarray(x), np.asarray(y), dimensions)
            outputs = None if z is None else [z]
            return self.execute(_INTEGER_OPS[number], [x, operand], outputs=outputs)[0]
        call = wire.legacy_call(
            family, number, y, dimensions, keepdims, extra, all_distances, bias_corrected
        )
        subject = f"{family} {number}({_describe([x, y])}) dimensions={dimensions}"
        return wire.decode(
            self.request("execute_legacy", subject, x=wire.encode(x), z=wire.encode(z), **call)
        )

    def run_graph(self, path, feeds, outputs, repair=False) -> dict[str, np.ndarray]:
        """Runs a saved graph. An output that ND4J cannot reach is silently left out.

        `repair` works round two faults of its loader, which fails on every lstmLayer and on the
        loop invariants in its own files. The timers always repair.
        """
        fields = _graph_fields(path, feeds, repair)
        return wire.decode_named(self.request("run_graph", path, outputs=list(outputs), **fields))

    def gradients(self, path, feeds, repair=False) -> dict[str, np.ndarray]:
        """The gradient of the loss for each trainable variable that has one."""
        return wire.decode_named(
            self.request("gradients", path, **_graph_fields(path, feeds, repair))
        )

    def train_graph(
        self, path, batches, epochs=1, save_to=None, repair=False
    ) -> dict[str, np.ndarray]:
        """Fits the feed dicts with the file's own config, and returns the trainable variables."""
        trained = self.request(
            "train_graph",
            path,
            path=os.path.abspath(path),
            batches=[wire.encode_named(batch) for batch in batches],
            epochs=epochs,
            repair=repair,
            save_to=save_to and os.path.abspath(save_to),
        )
        return wire.decode_named(trained)

    def import_tensorflow(self, frozen_pb, save_to, importer="framework", feeds=None) -> None:
        """Saves a frozen graph as SameDiff. Only the "framework" importer looks at `feeds`."""
        self.request(
            "import_tensorflow",
            frozen_pb,
            save_to=os.path.abspath(save_to),
            importer=importer,
            **_graph_fields(frozen_pb, feeds or {}),
        )

    def read_array(self, path) -> np.ndarray:
        """Reads a file in the format of `Nd4j.write`."""
        return wire.decode(self.request("read_array", path, path=os.path.abspath(path)))

    def write_array(self, path, array) -> None:
        self.request("write_array", path, path=os.path.abspath(path), array=wire.encode(array))

    def time_chain(self, x, steps, in_place=False, **options) -> Timer:
        """Times steps from `declarable_step` and `legacy_step`. The result is the last one's.

        In place, the calls of one sample compound on `x`, so choose steps that stay finite.
        """
        fields = {"x": wire.encode(x), "steps": list(steps), "in_place": in_place}
        return Timer(self, "chain", fields, lambda outputs: wire.decode(outputs[0]), **options)

    def time_op(self, name, inputs, iargs=(), targs=(), bargs=(), dargs=(), **options) -> Timer:
        """Times a declarable op. The result is the list of its outputs."""
        step = declarable_step(name, inputs, iargs, targs, bargs, dargs)
        fields = {"x": None, "steps": [step], "in_place": False}
        return Timer(self, "chain", fields, wire.decode_list, **options)

    def time_inference(self, path, feeds, outputs, **options) -> Timer:
        fields = _graph_fields(path, feeds, repair=True) | {"outputs": list(outputs)}
        return Timer(self, "inference", fields, wire.decode_named, **options)

    def time_training(self, path, batch, **options) -> Timer:
        """Times a step on `batch`. The result is the trainable variables after the first step."""
        fields = _graph_fields(path, batch, repair=True)
        return Timer(self, "training", fields, wire.decode_named, **options)


def _graph_fields(path, feeds, repair=False) -> dict:
    # The JVM works in a folder of its own.
    return {"path": os.path.abspath(path), "feeds": wire.encode_named(feeds), "repair": repair}


def _align_integer_operand(family, x, y, dimensions) -> np.ndarray:
    """Shapes `y` so that NumPy's broadcasting pairs it with `x` as the legacy family would."""
    if family == "pairwise_int":
        return y.reshape(x.shape)
    if dimensions is None:
        return y.astype(x.dtype)
    listed = np.isin(np.arange(x.ndim), np.mod(dimensions, x.ndim))
    spanned = listed if family == "broadcast_int" else ~listed
    return y.reshape(np.where(spanned, x.shape, 1))


def _describe(arrays) -> str:
    present = [np.asarray(array) for array in arrays if array is not None]
    return ", ".join(f"{array.dtype}{list(array.shape)}" for array in present)
