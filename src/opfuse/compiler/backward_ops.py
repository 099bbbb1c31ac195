"""The calls that differentiation emits, each derived from a forward op by `jax.vjp`."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import jax

from opfuse.compiler.typed_op import TypedOp, equations
from opfuse_lowering import Array
from opfuse_lowering.binding import Binding, bind
from opfuse_lowering.checks import collect_checks, forward_checks
from opfuse_lowering.declaration import define
from opfuse_lowering.dtypes import ANY
from opfuse_lowering.memo import MEMO_SIZE
from opfuse_lowering.op import Op

_CONTROL_FLOW = frozenset({"scan", "while", "cond"})


class Backward(NamedTuple):
    """How to differentiate one call.

    The backward call takes the forward operands, the seeded results' gradients and the residuals.
    """

    binding: Binding
    reached: tuple[int, ...]  # the operands whose gradients it gives; the others' are zero
    # XLA merges or drops recomputed forward work, but not in a loop or a branch. For such an op
    # this replaces the forward call, and gives the residuals after the op's own results.
    saving: Binding | None


class _Linearized:
    """A forward op traced by `jax.vjp`, from its `varied` operands to its `seeded` results."""

    def __init__(
        self, op: TypedOp, operands: Sequence[Array], varied: Sequence[int], seeded: Sequence[int]
    ) -> None:
        def forward(*primals: Array) -> Any:
            given = dict(enumerate(operands)) | dict(zip(varied, primals, strict=True))
            with collect_checks(op.binding.sizes) as findings:
                results = jax.tree.leaves(op.binding.lower(*given.values()))
            return [results[position] for position in seeded], (results, findings.passed)

        primals = [operands[position] for position in varied]
        _, pull_back, (self.results, self.passed) = jax.vjp(forward, *primals, has_aux=True)
        self._varied = varied
        self._leaves, self._structure = jax.tree.flatten(pull_back)
        self._computed = [
            position
            for position, leaf in enumerate(self._leaves)
            if isinstance(leaf, jax.core.Tracer)
            and leaf.dtype in ANY
            and not jax.typeof(leaf).weak_type
            and not any(leaf is operand for operand in operands)
        ]

    @property
    def residuals(self) -> list[Array]:
        return [self._leaves[position] for position in self._computed]

    def gradients(self, seeds: Sequence[Array], residuals: Sequence[Array]) -> dict[int, Array]:
        """By operand. Given `residuals`, the forward work traced here is dead code."""
        leaves = dict(enumerate(self._leaves)) | dict(zip(self._computed, residuals, strict=False))
        pull_back = jax.tree.unflatten(self._structure, list(leaves.values()))
        return dict(zip(self._varied, pull_back(list(seeds)), strict=True))


@lru_cache(maxsize=MEMO_SIZE)
def backward(op: TypedOp, varied: tuple[int, ...], seeded: tuple[int, ...]) -> Backward:
    """The gradient of `op` by the operands at `varied`, given those of the results at `seeded`."""
    count = len(op.operands)

    def gradients(*values: Array) -> dict[int, Array]:
        seeds, residuals = values[count : count + len(seeded)], values[count + len(seeded) :]
        return _Linearized(op, values[:count], varied, seeded).gradients(seeds, residuals)

    def reached_gradients(*values: Array) -> tuple[Array, ...]:
        return tuple(map(gradients(*values).__getitem__, reached))

    def with_residuals(*values: Array) -> tuple[Array, ...]:
        linearized = _Linearized(op, values, varied, seeded)
        forward_checks(op.checks, linearized.passed)
        return *linearized.results, *linearized.residuals

    types = [*op.operands, *(op.results[position] for position in seeded)]
    with jax.core.eval_context(), jax.enable_x64(True):
        jaxpr = jax.make_jaxpr(gradients)(*(type.abstract() for type in types)).jaxpr
    # A gradient that is zero whatever the seeds must go no further, where it might meet an
    # infinite slope or an op that has none.
    is_reached = _depends_on(jaxpr, jaxpr.invars[count:])
    reached = tuple(position for position, flag in zip(varied, is_reached, strict=True) if flag)
    origin = op.binding.op
    is_control_flow = origin.on_host is not None
    gradient = define(
        f"{op.name}_bp",
        reached_gradients,
        forward=origin,
        convolves=origin.convolves,
        derivation=(op, varied, seeded),
        own_promotion=True,
        own_operands=len(types),
        accepts_nonfinite=origin.accepts_nonfinite and not is_control_flow,
        partial=origin.partial or is_control_flow,
    )
    if not any(map(_is_control_flow, equations(jaxpr))):
        return Backward(variadic(gradient, len(types)), reached, None)
    keeping = define(
        op.name, with_residuals, own_promotion=True, own_results=len(op.results), saves=op.binding
    )
    saving = variadic(keeping, count)
    return Backward(variadic(gradient, len(types)), reached, saving)


def variadic(op: Op, count: int) -> Binding:
    """The binding of an op whose one parameter takes `count` arrays."""
    return bind(op, dict.fromkeys(op.parameters, (None,) * count))[0]


def _depends_on(jaxpr: Any, sources: Sequence[Any]) -> list[bool]:
    """For each output, whether it is computed from any of the variables `sources`."""
    tainted = set(map(id, sources))
    for equation in jaxpr.eqns:
        if not tainted.isdisjoint(map(id, equation.invars)):
            tainted.update(map(id, equation.outvars))
    return [id(output) in tainted for output in jaxpr.outvars]


def _is_control_flow(equation: Any) -> bool:
    """A branch on the platform is not: it is gone before XLA sees it."""
    return equation.primitive.name in _CONTROL_FLOW and not equation.params.get(
        "branches_platforms"
    )
