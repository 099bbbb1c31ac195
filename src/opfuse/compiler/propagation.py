"""What an op does with NaN and infinity, read from the primitives that it traces to.

So it holds for users' ops and gradient ops too. A primitive that is not listed may hide anything.
"""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax
from jax.extend.core import Literal

from opfuse.compiler.typed_op import TypedOp, trace_op
from opfuse_lowering.checks import collect_checks
from opfuse_lowering.dtypes import FLOATS, accumulator
from opfuse_lowering.memo import MEMO_SIZE

# Each keeps every element of its operand as it is, but for its sign.
MOVING = frozenset({
    "abs", "broadcast_in_dim", "concatenate", "copy", "neg", "reduce_precision", "reshape", "rev",
    "squeeze", "stop_gradient", "transpose",
})  # fmt: skip
# NaN in any operand gives NaN in the result, and infinity gives infinity or NaN.
PASSING = MOVING | {
    "add", "add_any", "ceil", "convert_element_type", "cumsum", "dot_general", "floor", "log",
    "mul", "reduce_sum", "round", "sqrt", "square", "sub",
}  # fmt: skip
# XLA may merge one of these with the step after it, and skip the rounding that would overflow.
PRODUCTS = frozenset({"integer_pow", "mul", "square"})
_MERGEABLE = PRODUCTS | {"convert_element_type", "exp"}
_CALLS = frozenset({"custom_jvp_call", "custom_vjp_call", "jit"})


class Flow(NamedTuple):
    """What is known of one result."""

    shows: frozenset[int] = frozenset()  # operands that cannot be non-finite unless it is too
    mergeable: str | None = None  # its last primitive, if that may merge with the op that reads it


@lru_cache(maxsize=MEMO_SIZE)
def flows(op: TypedOp) -> tuple[Flow, ...]:
    """The flow to each of the op's results."""
    if op.needs_size:
        return (Flow(),)
    with jax.core.eval_context(), jax.enable_x64(True), collect_checks(()):
        traced = jax.make_jaxpr(lambda *operands: trace_op(op.binding, *operands))(
            *(operand.abstract() for operand in op.operands)
        )
    return tuple(_through(traced, [Flow(frozenset({i})) for i in range(len(op.operands))]))


def may_merge(op: TypedOp, position: int, primitives: Collection[str] = _MERGEABLE) -> bool:
    """Whether a reader may see this result unrounded. XLA computes half precision in single."""
    dtype = op.results[position].dtype
    if dtype not in FLOATS:
        return False
    return dtype != accumulator(dtype) or flows(op)[position].mergeable in primitives


def _through(traced: Any, operands: Sequence[Flow]) -> list[Flow]:
    jaxpr = getattr(traced, "jaxpr", traced)
    known = dict(zip(jaxpr.invars, operands, strict=True))

    def flow_of(atom: Any) -> Flow:
        if isinstance(atom, Literal) or atom not in known:
            return Flow()
        return known[atom] if atom.aval.dtype in FLOATS and atom.aval.size else Flow()

    for step in jaxpr.eqns:
        name, inputs = step.primitive.name, list(map(flow_of, step.invars))
        if name in _CALLS:
            inner = step.params.get("jaxpr") or step.params["call_jaxpr"]
            known.update(zip(step.outvars, _through(inner, inputs), strict=True))
        elif step.outvars:
            shows = frozenset().union(*(flow.shows for flow in inputs[: _passed_on(step)]))
            moved = (flow.mergeable for flow in inputs if name in MOVING and flow.mergeable)
            known[step.outvars[0]] = Flow(shows, name if name in _MERGEABLE else next(moved, None))
    return list(map(flow_of, jaxpr.outvars))


def _passed_on(step: Any) -> int:
    """How many of a primitive's leading operands it passes non-finite values on from."""
    name, parameters = step.primitive.name, step.params
    if name == "conv_general_dilated":
        # A stride, a dilation or a crop can leave an element of the image unread.
        steps = (*parameters["window_strides"], *parameters["rhs_dilation"])
        crops = any(size < 0 for sizes in parameters["padding"] for size in sizes)
        return int(set(steps) <= {1} and not crops and step.invars[1].aval.size > 0)
    if name == "div" or (name == "integer_pow" and parameters["y"] > 0):
        return 1
    return len(step.invars) if name in PASSING else 0
