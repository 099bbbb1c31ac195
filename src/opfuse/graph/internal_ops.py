"""The ops that only graphs call. They are not in the registry."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from opfuse.compiler.lowering import inline
from opfuse.compiler.program import Program
from opfuse.graph.model import Node
from opfuse.graph.steps import Name, Operation
from opfuse_lowering import FLOATS, Array, DType, Ints, OpError, OpStatus, check
from opfuse_lowering.binding import weaken
from opfuse_lowering.checks import Check, collect_checks, forward_checks
from opfuse_lowering.declaration import define
from opfuse_lowering.op import Op
from opfuse_lowering.predicates import truth

MAX_PASSES = 10_000_000


def internal_step(op: Op, location: str, read: Name, write: Name, *iargs: int) -> Operation:
    return Operation(location, (read,), (write,), (), Node(location, op.name, iargs=iargs), op)


def runaway(limit: int) -> str:
    return f"the loop did not end within {limit:,} passes"


def _zeros(shape: Ints, dtype: DType) -> Array:
    return jnp.zeros(shape, dtype)


def _convert(x: Array, dtype: DType) -> Array:
    return x.astype(dtype)


def _derive_key(parent: Array, salt: int) -> Array:
    key = jax.random.wrap_key_data(parent, impl="threefry2x32")
    return jax.random.key_data(jax.random.fold_in(key, salt % 2**32))


def _require_branch(predicate: Array, side: bool) -> Array:
    check(truth(predicate) == side, None, "this output is in a branch that was not taken")
    return predicate


def _inline(program: Program, values: Sequence[Array]) -> tuple[list[Array], Array]:
    """The outputs, and whether each check passed. The Program's scalars come as arrays too."""
    count = len(program.arrays)
    with collect_checks() as findings:
        outputs = inline(program, values[:count], list(map(weaken, values[count:])))
    return outputs, jnp.array(findings.passed, bool)


def _checks(program: Program) -> list[Check]:
    return [
        check._replace(location=check.location or call.location)
        for call in program.calls
        for check in call.op.checks
    ]


# Programs are equal whatever their calls' locations. So that an error never names another graph's
# node, the ops below also take those locations.


def _cond(
    predicate: Array, *operands: Array, if_false: Program, if_true: Program, locations: str
) -> tuple[Array, ...]:
    checks = _checks(if_false), _checks(if_true)

    def branch(side: bool, *values: Array) -> tuple[list[Array], list[Array]]:
        passed = [jnp.ones(len(each), bool) for each in checks]
        outputs, passed[side] = _inline(if_true if side else if_false, values)
        return outputs, passed

    branches = partial(branch, True), partial(branch, False)
    outputs, passed = lax.cond(truth(predicate), *branches, *operands)
    for each, flags in zip(checks, passed, strict=True):
        forward_checks(each, flags)
    return tuple(outputs)


def _while_loop(
    *operands: Array, test: Program, body: Program, locations: str, passes: int | None = None
) -> tuple[Array, ...]:
    """The last values of the loop variables, which are the leading operands; then the passes made.

    The loop stops at the first check that fails. If `passes` is known, the test is not consulted.
    """
    count = len(body.outputs)

    def run(loop: Callable[..., Any], *operands: Array) -> Any:
        invariants = operands[count:]

        def tested(variables: Sequence[Array], done: Any, passed: Array) -> Any:
            (predicate,), test_passed = _inline(test, [*variables, *invariants])
            return list(variables), done, jnp.concatenate([passed, test_passed]), truth(predicate)

        def advance(state: Any) -> Any:
            variables, passed = _inline(body, [*state[0], *invariants])
            variables, done, passed, goes_on = tested(variables, state[1] + 1, passed)
            # Once a check has failed, the later ones would only report its consequences.
            return variables, done, jnp.where(state[2].all(), passed, state[2]), goes_on

        return loop(
            advance, tested(operands[:count], jnp.int32(0), jnp.ones(len(_checks(body)), bool))
        )

    def while_true(advance: Callable[[Any], Any], state: Any) -> Any:
        return lax.while_loop(lambda s: s[3] & s[2].all() & (s[1] < MAX_PASSES), advance, state)

    def counted(advance: Callable[[Any], Any], state: Any) -> Any:
        return lax.scan(lambda s, _: (advance(s), None), state, length=passes)[0]

    if passes is None:
        variables, done, passed, goes_on = _without_gradient(partial(run, while_true))(*operands)
    else:
        variables, done, passed, goes_on = run(counted, *operands)
    forward_checks([*_checks(body), *_checks(test)], passed)
    if passes is None:
        check(~goes_on | ~passed.all(), None, runaway(MAX_PASSES), OpStatus.KERNEL_FAILURE)
    return *variables, done


def _cond_on_host(
    run: Callable[..., Any], predicate: Any, *operands: Any, **bodies: Any
) -> list[Any]:
    return run(bodies["if_true" if np.asarray(predicate) else "if_false"], operands)


def _while_loop_on_host(run: Callable[..., Any], *operands: Any, **bodies: Any) -> list[Any]:
    count = len(bodies["body"].outputs)
    variables, invariants = operands[:count], operands[count:]
    for done in range(MAX_PASSES + 1):
        if not np.asarray(*run(bodies["test"], [*variables, *invariants], done)):
            return [*variables, np.array(done, np.int32)]
        variables = run(bodies["body"], [*variables, *invariants], done)
    raise OpError(runaway(MAX_PASSES), None, OpStatus.KERNEL_FAILURE, "while_loop")


def _without_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    def refuse(residuals: None, cotangents: Any) -> Any:
        cause = "it has no gradient, since its trip count is not known before the loop runs"
        raise OpError(cause, None, OpStatus.BAD_GRADIENTS, "while_loop")

    guarded = jax.custom_vjp(function)
    guarded.defvjp(lambda *operands: (function(*operands), None), refuse)

    def call(*operands: Array) -> Any:
        # JAX would go on to differentiate what is computed from the flags and counts.
        return jax.tree.map(
            lambda x: x if x.dtype in FLOATS else lax.stop_gradient(x), guarded(*operands)
        )

    return call


ZEROS = define("zeros", _zeros)
CONVERT = define("cast", _convert, elementwise=True)
DERIVE_KEY = define("derive_key", _derive_key, iargs="salt")
REQUIRE_BRANCH = define("switch", _require_branch, iargs="side")
COND = define("cond", _cond, accepts_nonfinite=True, on_host=_cond_on_host)
WHILE_LOOP = define("while_loop", _while_loop, accepts_nonfinite=True, on_host=_while_loop_on_host)
