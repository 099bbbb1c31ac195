"""Work that is prepared and warmed up inside the JVM, then sampled on demand."""

import math
import uuid

from . import wire

_SAMPLE_SECONDS = 0.05


def declarable_step(name, operands=(), iargs=(), targs=(), bargs=(), dargs=()) -> dict:
    """A step of a chain. `operands` follow the chain's own value."""
    call = wire.declarable_call(name, iargs, targs, bargs, dargs)
    return call | {"operands": [wire.encode(operand) for operand in operands]}


def legacy_step(family, number, y=None, **arguments) -> dict:
    """A step of a chain, with the keywords of `Nd4j.execute_legacy`."""
    return wire.legacy_call(family, number, y, **arguments)


class Timer:
    """`result` is that of the first call. `panic` turns on ND4J's NaN and infinity checks.

    `warm_up` is in seconds: the JIT compiler needs a few to finish with SameDiff's interpreter.
    """

    def __init__(self, nd4j, kind, fields, decode, panic=False, warm_up=2.0):
        self._nd4j = nd4j
        self._kind = kind
        self._name = uuid.uuid4().hex
        self.result = decode(self._request("prepare_timer", kind=kind, panic=panic, **fields))
        self.calls = 1
        while warm_up > 0:
            seconds = self.sample()
            warm_up -= seconds * self.calls
            self.calls = math.ceil(_SAMPLE_SECONDS / seconds)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def sample(self, calls: int | None = None) -> float:
        """Seconds per call, over `calls` calls or else as many as fill about 50 ms."""
        calls = calls or self.calls
        return self._request("sample_timer", calls=calls) / calls

    def close(self) -> None:
        self._request("release_timer")

    def _request(self, method, **fields):
        return self._nd4j.request(method, self._kind, timer=self._name, **fields)
