"""Staging steps, with branches and loops as calls that hold nested Programs."""

from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from opfuse.compiler.program import Program
from opfuse.compiler.types import ArrayType
from opfuse.graph.internal_ops import COND, WHILE_LOOP
from opfuse.graph.operations import stage_operation
from opfuse.graph.stager import NeedsHost, Stager, located
from opfuse.graph.steps import Block, Cond, Loop, Name, Operation, Step, blocks_of
from opfuse.graph.symbols import (
    Application,
    HostValue,
    Symbol,
    ancestry,
    assemble,
    fold_as,
    free_symbols,
    literal,
    pruned,
)
from opfuse_lowering import OpError
from opfuse_lowering.list_layout import is_blank
from opfuse_lowering.op import Op
from opfuse_lowering.predicates import truth

MAX_CALLS = 1000  # in one Program, since compile time grows faster than its length
_MAX_STAGED_NESTING = 12  # JAX's tracing recurses deeply for each level

Staged = Symbol | HostValue
_DEAD = HostValue(None)


class _Body(NamedTuple):
    """What a nested Program is made of."""

    calls: Sequence[Application]
    outputs: Sequence[Symbol]


def stage_step(
    stager: Stager, step: Step, symbols: MutableMapping[Name, Staged], sizes: Sequence[int] = ()
) -> None:
    """Add the step's results to `symbols`. Raises `NeedsHost` if XLA cannot hold the step here."""
    results: Sequence[Staged]
    with located(step.location):
        if isinstance(step, Operation):
            inputs = [_array_or_text(symbols[name], name) for name in step.reads]
            made = stage_operation(stager, step, inputs, sizes)
            # Nodes list outputs that their op does not have, which is harmless until one is read.
            results = [*made, *[_DEAD] * (len(step.writes) - len(made))]
        elif isinstance(step, Cond | Loop):
            results = _stage_control_flow(stager, step, symbols)
        else:
            results = [symbols[step.reads[0]]]
    symbols.update(zip(step.writes, results, strict=False))


def _array_or_text(symbol: Staged, name: Name) -> Symbol | str:
    if isinstance(symbol, HostValue) and symbol.text is not None:
        return symbol.text
    return _array(symbol, name)


def _array(symbol: Staged, name: Name) -> Symbol:
    if isinstance(symbol, HostValue):
        raise NeedsHost(f"{name!r} is not an array of numbers")
    return symbol


def _stage_block(stager: Stager, block: Block, outer: Mapping[Name, Staged]) -> list[Staged]:
    symbols = {name: outer[name] for name in block.inputs}
    for step in block.steps:
        stage_step(stager, step, symbols)
    return [_DEAD if name is None else symbols[name] for name in block.outputs]


def _stage_control_flow(
    stager: Stager, step: Cond | Loop, symbols: Mapping[Name, Staged]
) -> Sequence[Staged]:
    if any(block.depth >= _MAX_STAGED_NESTING for block in blocks_of(step)):
        raise NeedsHost(f"it nests more than {_MAX_STAGED_NESTING} deep")
    if isinstance(step, Cond):
        predicate = _array(symbols[step.predicate], step.predicate)
        known = stager.constant(predicate)
        if known is not None:
            return _stage_block(stager, step.branches[bool(truth(known))], symbols)
    try:
        if isinstance(step, Cond):
            return _stage_cond(stager, step, predicate, symbols)
        return _stage_loop(stager, step, symbols, {})
    except OpError as error:
        if stager.is_whole:
            raise
        # The op at fault may never run. If it does, the host meets the same error.
        raise NeedsHost(str(error)) from error


def _stage_cond(
    stager: Stager, step: Cond, predicate: Symbol, symbols: Mapping[Name, Staged]
) -> list[Symbol]:
    calls, results = [], []
    for block in step.branches:
        with stager.scope() as scope:
            results.append(_stage_block(stager, block, symbols))
        calls.append(scope)
    outputs: tuple[list[Symbol], list[Symbol]] = [], []
    for position, name in enumerate(step.writes):
        pair = [each[position] for each in results]
        types = {_array(symbol, name).type for symbol in pair if symbol is not _DEAD}
        types -= {blank for blank in types for type in types if _fills(type, blank)}
        if len(types) != 1:
            raise NeedsHost(f"its branches give {name!r} different shapes or dtypes")
        (type,) = types
        for side, symbol in enumerate(pair):
            if not isinstance(symbol, Symbol) or symbol.type != type:
                with stager.scope() as scope:
                    symbol = stager.zeros(type, step.location)
                calls[side] += scope
            outputs[side].append(symbol)
    bodies = {"if_false": _Body(calls[0], outputs[0]), "if_true": _Body(calls[1], outputs[1])}
    merged = _call(stager, COND, step, bodies, {}, predicate=stager.operand(predicate))
    for side in (False, True):
        for symbol, own, other in zip(merged, outputs[side], results[not side], strict=True):
            # Only a later branch of this side reads it, where it must fold as if computed there.
            if other is _DEAD:
                fold_as(symbol, own)
    return merged


def _fills(type: ArrayType, blank: ArrayType) -> bool:
    """Whether `type` is what writing to the blank list makes of it."""
    return is_blank(blank) and not is_blank(type) and type.shape[:1] == blank.shape[:1]


def _stage_loop(
    stager: Stager, step: Loop, symbols: Mapping[Name, Staged], lists: Mapping[Name, Symbol]
) -> list[Staged]:
    """`lists` replaces the blank lists that the body has been seen to write to."""
    current = {carry.current: symbols[carry.initial] for carry in step.carries} | dict(lists)
    varying = {i: carry.current for i, carry in enumerate(step.carries) if not carry.is_fixed}
    initial = {name: _array(current[name], name) for name in varying.values()}
    current |= {name: Symbol(symbol.type) for name, symbol in initial.items()}
    inner = {name: symbols[name] for name in step.reads} | current
    with stager.scope() as test_calls:
        test = _Body(test_calls, [_array(_stage_block(stager, step.test, inner)[0], "its test")])
    with stager.scope() as body_calls:
        results = _stage_block(stager, step.body, inner)
    following = {name: _array(results[i], name) for i, name in varying.items()}
    if filled := {n: s.type for n, s in following.items() if _fills(s.type, initial[n].type)}:
        zeros = {name: stager.zeros(type, step.location) for name, type in filled.items()}
        return _stage_loop(stager, step, symbols, {**lists, **zeros})
    for name, symbol in following.items():
        if symbol.type != initial[name].type:
            raise NeedsHost(f"{name!r} changes from {initial[name].type} to {symbol.type}")
    variables = {_array(current[name], name): initial[name] for name in initial}
    updates = dict(zip(variables, following.values(), strict=True))
    passes = _count_passes(stager, step, test, variables, updates) if stager.is_whole else None
    bodies = {"test": test, "body": _Body(body_calls, list(updates.values()))}
    *last, _ = _call(stager, WHILE_LOOP, step, bodies, variables, passes=passes)
    current |= dict(zip(initial, last, strict=True))
    return [current[step.carries[position].current] for position in step.exits]


def _count_passes(
    stager: Stager,
    step: Loop,
    test: _Body,
    variables: Mapping[Symbol, Symbol],
    updates: Mapping[Symbol, Symbol],
) -> int | None:
    """The trip count, if it folds: the loop is run with only the variables that its test needs."""
    test_calls, leaves = ancestry(test.outputs)
    counters: dict[Symbol, Symbol] = {}
    body_calls: list[Application] = []
    while found := [leaf for leaf in leaves if leaf in variables and leaf not in counters]:
        counters |= {leaf: variables[leaf] for leaf in found}
        body_calls, leaves = ancestry(updates[counter] for counter in counters)
    bodies = {
        "test": _Body(test_calls, test.outputs),
        "body": _Body(body_calls, [updates[counter] for counter in counters]),
    }
    try:
        with stager.scope():
            return int(stager.fold(_call(stager, WHILE_LOOP, step, bodies, counters)[-1]))
    except NeedsHost:
        return None


def _call(
    stager: Stager,
    op: Op,
    step: Step,
    bodies: Mapping[str, _Body],
    variables: Mapping[Symbol, Symbol],
    **named: Any,
) -> list[Symbol]:
    """Call `op` with a Program for each body. All take the loop variables, then the captures."""
    bodies = {name: _Body(pruned(*body), body.outputs) for name, body in bodies.items()}
    calls = [call for body in bodies.values() for call in body.calls]
    if len(calls) > MAX_CALLS and not stager.is_whole:
        raise NeedsHost("it is too long")
    free = dict.fromkeys(symbol for body in bodies.values() for symbol in free_symbols(*body))
    captured = sorted((s for s in free if s not in variables), key=lambda s: s.type.scalar)
    programs: dict[str, Program] = {
        name: assemble([*variables, *captured], *body) for name, body in bodies.items()
    }
    # An op gives a Python scalar a dtype, so a scalar passes through this one as an array.
    passed = [literal(np.array(s.value, s.type.dtype)) if s.type.scalar else s for s in captured]
    operands = [stager.operand(symbol) for symbol in (*variables.values(), *passed)]
    locations = repr([call.location for call in calls])
    return stager.apply(
        op, {"operands": operands, "locations": locations, **programs, **named}, step.location
    )
