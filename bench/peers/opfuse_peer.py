"""opfuse, through each door that fits the workload."""

import contextlib

import jax.numpy as jnp
import numpy as np

import opfuse as of
from bench.peers.expressions import chain_function, ufunc
from bench.timing import contender
from bench.workloads.chains import Y


def synced(function, *arguments):
    def run():
        result = function(*arguments)
        of.sync()
        return result

    return run


def chain(work):
    inputs = work.inputs()
    function = chain_function(work, np, ufunc, work.in_place)

    def through_ops(x, y):
        for op, operand in work.steps:
            operands = () if operand is None else (y if operand == Y else operand,)
            x = getattr(of.ops, op)(x, *operands, out=x if work.in_place else None)
        return getattr(of.ops, f"reduce_{reduction[0]}")(x, reduction[1]) if reduction else x

    reduction, y = work.reduction, of.array(inputs[1])
    steps = [
        of.step(
            op,
            *(() if operand is None else (y if operand == Y else operand,)),
            in_place=work.in_place,
        )
        for op, operand in work.steps
    ]
    meta = of.MetaOp(
        *steps, *([of.step(f"reduce_{reduction[0]}", reduction[1])] if reduction else [])
    )
    doors = {
        "opfuse": function,
        "opfuse, of.jit": of.jit(function),
        "opfuse, meta-op": lambda x, y: meta(x),
        "opfuse, of.ops": through_ops,
    }
    if work.panic:
        yield contender("opfuse, panic", synced(function, *map(of.array, inputs)), scope=of.panic)
        doors = {"opfuse": function}
    for name, door in doors.items():
        yield contender(name, synced(door, *map(of.array, inputs)))
    if len(work.steps) == 1 and not work.reduction:
        x, y = map(jnp.asarray, inputs)
        add = getattr(of.ops, work.steps[0][0])
        yield contender("opfuse, of.ops on JAX arrays", lambda: add(x, y).block_until_ready())


def program(work, inputs):
    yield contender("opfuse", synced(work.function, np, *map(of.array, inputs)))


def _modes(work):
    return {"opfuse": contextlib.nullcontext} | ({"opfuse, panic": of.panic} if work.panic else {})


def network(work):
    feeds = work.feeds()
    for name, scope in _modes(work).items():
        graph = of.load(work.path)
        run = lambda graph=graph: np.asarray(graph.run(feeds, ["out"])["out"])  # noqa: E731
        yield contender(name, run, scope=scope)


def training(work):
    feeds = work.feeds()
    for name, scope in _modes(work).items():
        graph = of.load(work.path)
        yield contender(
            name,
            lambda steps=1, graph=graph: graph.fit([feeds] * steps),
            lambda _, graph=graph: work.update(graph.variables),
            scope,
            is_batched=True,
        )
