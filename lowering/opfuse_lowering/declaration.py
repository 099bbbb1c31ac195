"""The `declare` decorator, which turns a function into an op."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from opfuse_lowering import registry
from opfuse_lowering.convention import LISTS, Convention, Decoder, Encoder
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import read_parameter
from opfuse_lowering.registry import LegacyId

Function = TypeVar("Function", bound=Callable[..., Any])

# Builds the op that a legacy family's convention reaches, from the declared op.
LegacyForms = Sequence[tuple[LegacyId, Callable[[Op], Op]]]


def declare(
    name: str, *, legacy: LegacyForms = (), **options: Any
) -> Callable[[Function], Function]:
    """Declare a pure `jax.numpy` function as the op `name`. The function itself is unchanged.

    Annotations say how each parameter travels: `Array` is an operand, `float` a number passed at
    run time, `Key` the source of randomness, and anything else (`int`, `bool`, `Ints`, `DType`,
    `Literal[...]`) is compiled in.

    Args:
        legacy: The legacy families and numbers that reach this op, from `legacy(...)`.
        inputs, iargs, targs, bargs, dargs, sargs, outputs: Layouts that map ND4J's lists to
            parameters, such as "kernel:2 same_mode | data_format". Inputs default to the arrays.
        decode: A function from `Arguments` to named values, for what layouts cannot say.
        encode: Its inverse, for building graphs: a function from named values to those of the
            lists, by name, that the layouts would get wrong.
        synonyms: Other names for the op.
        declarable: False if ND4J has the op only as a legacy op.
        dtypes: The dtypes allowed for every array, or for some by parameter name.
        widen: Compute in the first floating operand's dtype, but in float32 at least, and give
            floating results in that operand's dtype.
        in_place: True if `execute` may be asked to write the result to the first input; a number
            if it then writes that many results to as many inputs.
        writes_input: `execute` always does so, as ND4J's op has no output of its own.
        elementwise: Each result element depends on that element of the operands alone. A Python
            scalar operand then takes the dtype of the first array.
        updates: The result is the first operand with some elements changed, so that it can reuse
            that buffer.
        channel_axis: If the first operand and the first result can be images: the parameter that
            says where their channels are, then its values for NCHW and for NHWC.
        convolves: It is faster in NHWC, so that a network of such ops should run in that layout.
        shape_only: The result depends on the operands' shapes and dtypes, not on their values.
        accepts_nonfinite: NaN and infinity are expected input, and no cause for panic.
        constant_scalars: By parameter name, a test for the Python scalars to compile in.
        run_time: By the name of an `Ints` parameter, a test of the call's named values for when it
            decides no shape. The function then gets an array, or a tuple of traced scalars.
    """

    def decorate(function: Function) -> Function:
        op = define(name, function, **options)
        registry.register(op, {place: form(op) for place, form in legacy})
        return function

    return decorate


def define(name: str, function: Callable[..., Any], **options: Any) -> Op:
    """The op that `declare` would register."""
    signature = inspect.signature(function, eval_str=True)
    parameters = signature.parameters.values()
    leading = [p for p in parameters if p.kind is not p.KEYWORD_ONLY]
    keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]

    def body(named: Mapping[str, Any]) -> Any:
        positional: list[Any] = []
        for p in leading:
            positional += named[p.name] if p.kind is p.VAR_POSITIONAL else [named[p.name]]
        return function(*positional, **{name: named[name] for name in keywords})

    return assemble(name, body, signature, **{"doc": function.__doc__ or "", **options})


def assemble(
    name: str,
    body: Callable[[Mapping[str, Any]], Any],
    signature: inspect.Signature,
    *,
    decode: Decoder | None = None,
    encode: Encoder | None = None,
    synonyms: Sequence[str] = (),
    **options: Any,
) -> Op:
    """An op from a body that takes a mapping, for ops whose parameters derive from another's."""
    parameters = {key: read_parameter(p) for key, p in signature.parameters.items()}
    layouts = {kind: options.pop(kind) for kind in LISTS if kind in options}
    convention = Convention.parse(parameters, layouts, decode, encode)
    aliases = tuple(synonyms.split() if isinstance(synonyms, str) else synonyms)
    return Op(name, body, signature, parameters, convention, synonyms=aliases, **options)
