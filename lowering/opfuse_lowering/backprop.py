"""Gradient ops, derived from their forward ops by `jax.vjp`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from opfuse_lowering import registry
from opfuse_lowering.checks import Check, collect_checks, forward_checks, require
from opfuse_lowering.declaration import assemble
from opfuse_lowering.dtypes import FLOATS, float_result
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import Array, Role


def pull_back(
    function: Callable[..., Any], primals: Sequence[Any], gradients: Sequence[Array | None]
) -> tuple[Any, ...]:
    """The gradient for each of `primals`, given those of `function`'s leading outputs."""
    checks: list[Check] = []

    def checked(*values: Any) -> tuple[list[Array], list[Array]]:
        with collect_checks() as findings:
            outputs = jax.tree.leaves(function(*values))
        checks.extend(findings.checks)
        pairs = zip(outputs, gradients, strict=False)
        return [output for output, gradient in pairs if gradient is not None], findings.passed

    outputs, transpose, passed = jax.vjp(checked, *primals, has_aux=True)
    forward_checks(checks, passed)
    given = [gradient for gradient in gradients if gradient is not None]
    return transpose([_fit(*pair) for pair in zip(given, outputs, strict=True)])


def _fit(gradient: Array, output: Array) -> Array:
    """ND4J takes one value for all, and is loose about axes of length 1."""
    fits = gradient.size == 1 or _squeezed(gradient) == _squeezed(output)
    require(fits, "gradient", f"expected shape {output.shape}, got {gradient.shape}")
    shaped = gradient.reshape(output.shape if gradient.size == output.size else ())
    return jnp.broadcast_to(shaped, output.shape).astype(output.dtype)


def _squeezed(x: Array) -> list[int]:
    return [size for size in x.shape if size != 1]


def declare_backprop(
    name: str, forward: str, *, wrt: str | None = None, gradients: str = "gradient", **options: Any
) -> None:
    """Declare `name` as the gradient of the op `forward`, with the same parameters and layouts.

    Args:
        wrt: The arrays to differentiate by, in the order of the outputs; all, by default. An
            optional array that is absent has no output.
        gradients: Names for the gradients of the forward outputs, which as inputs follow the
            arrays; those after a `|` may be left out. An empty string differentiates the sum of
            the output, as loss gradients do.
        options: As for `declare`, where they differ from the forward op's.
    """
    op = registry.find(forward)
    arrays = [p.name for p in op.parameters.values() if p.role is Role.ARRAY]
    varied, seeds = wrt.split() if wrt else arrays, gradients.replace("|", " ").split()

    def body(named: Mapping[str, Any]) -> Any:
        given = [named[seed] for seed in seeds] or [jnp.ones((), float)]
        present = [key for key in varied if named[key] is not None]
        dtype = float_result(given[0].dtype)
        primals = jax.tree.map(
            lambda x: x if x.dtype in FLOATS else x.astype(dtype), [named[key] for key in present]
        )

        def vary(*values: Any) -> Any:
            return op.body({**named, **dict(zip(present, values, strict=True))})

        results = jax.tree.leaves(pull_back(vary, primals, given))
        return results if len(varied) > 1 or op.parameters[varied[0]].variadic else results[0]

    inputs = op.convention.layouts["inputs"].split()
    after = max(i for i, token in enumerate(inputs) if token.lstrip("*") in arrays) + 1
    inherited: dict[str, Any] = {
        **op.convention.layouts,
        "inputs": " ".join(inputs[:after] + seeds + inputs[after:]),
        "decode": op.convention.decoder,
        "encode": op.convention.encoder,
        "dtypes": op.dtypes,
        "widen": op.widen,
        "run_time": op.run_time,
        "doc": f"The gradient of `{op.name}` with respect to {', '.join(varied)}.",
    }
    origin: dict[str, Any] = {"forward": op, "varied": tuple(varied)}
    derived = assemble(name, body, _with_gradients(op, gradients), **inherited | origin | options)
    registry.register(derived, {})


def _with_gradients(op: Op, gradients: str) -> inspect.Signature:
    """`op`'s signature, with the gradients after the arrays that it requires."""
    parameters = list(op.signature.parameters.values())
    needed = [p.required and p.role is Role.ARRAY for p in op.parameters.values()]
    after = max(i for i, is_needed in enumerate(needed) if is_needed) + 1
    last = parameters[after - 1]
    kind = last.KEYWORD_ONLY if last.kind is last.VAR_POSITIONAL else last.kind
    required, _, optional = gradients.partition("|")
    parameters[after:after] = [
        *(inspect.Parameter(name, kind, annotation=Array) for name in required.split()),
        *(
            inspect.Parameter(name, kind, annotation=Array, default=None)
            for name in optional.split()
        ),
    ]
    return inspect.Signature(parameters)
