"""The listener that proves that ops leave their inputs alone."""

import hashlib
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from opfuse.runtime.listener import At, Listener, OpCall, OpContext
from opfuse_lowering.status import OpError


class NonInplaceValidationListener(Listener):
    """Compares each input, bit for bit, before and after its op, and raises at a difference.

    An input that is also an output of the op is exempt. `passes` and `failures` count inputs.
    """

    def __init__(self) -> None:
        self.passes = 0
        self.failures = 0
        self._digests: WeakKeyDictionary[OpContext, dict[int, bytes | None]] = WeakKeyDictionary()

    def pre_op_execution(self, graph: Any, at: At, op: OpCall, context: OpContext) -> None:
        self._digests[context] = {
            position: _digest(context, position)
            for position, operand in enumerate(context.inputs)
            if isinstance(operand, np.ndarray) and operand.size
        }

    def op_execution(
        self, graph: Any, at: At, batch: Any, op: OpCall, context: OpContext, outputs: list[Any]
    ) -> None:
        for position, before in self._digests.pop(context).items():
            if position in op.in_place:
                continue
            after = _digest(context, position)
            if after == before:
                self.passes += 1
                continue
            self.failures += 1
            cause = (
                "Input array for non-inplace op was modified during execution for op "
                f"{op.name} - input {position}{'' if after else ', whose buffer was donated'}"
            )
            raise OpError(cause, op.input_names[position], op=op.name, location=op.location)


def _digest(context: OpContext, position: int) -> bytes | None:
    if context.is_lost(position):
        return None
    return hashlib.sha256(context.input(position).tobytes()).digest()
