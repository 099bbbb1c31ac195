"""One op through every door beside a bare jitted call, and what it costs to get data in and out."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import opfuse as of
from bench.peers.opfuse_peer import synced
from bench.timing import contender, duration, race

SIZES = 300, 50_000, 1_300_000
ROUNDS = 5


def doors(x, y):
    """Ways to add two arrays, each of which waits for the sum."""
    a, b, p, q = of.array(x), of.array(y), jnp.asarray(x), jnp.asarray(y)
    bare, users, out = jax.jit(jnp.add), jax.jit(of.ops.add), of.zeros_like(a)
    graph = of.Graph()
    (graph.placeholder("x", (None,)) + graph.placeholder("y", (None,))).named("sum")
    meta, recorded = of.MetaOp(of.step("add", b)), of.jit(lambda a, b: a + b)
    return {
        "a bare jitted function": lambda: bare(p, q).block_until_ready(),
        "of.ops in a user's jit": lambda: users(p, q).block_until_ready(),
        "of.ops on JAX arrays": lambda: of.ops.add(p, q).block_until_ready(),
        "an operator": synced(lambda: a + b),
        "of.ops": synced(of.ops.add, a, b),
        "of.ops with out=": synced(lambda: of.ops.add(a, b, out=out)),
        "execute": synced(lambda: of.execute("add", [a, b])[0]),
        "execute_legacy": synced(of.execute_legacy, "pairwise_transform", "Add", a, b),
        "a meta-op": synced(meta, a),
        "of.jit": synced(recorded, a, b),
        "Graph.run on NumPy feeds": synced(lambda: graph.run({"x": x, "y": y}, ["sum"])["sum"]),
    }


def conversions(x):
    computed = of.array(x) + 0.0
    return {
        "NumPy's own copy": x.copy,
        "of.array": lambda: of.array(x),
        "np.asarray": lambda: np.asarray(computed),
        "np.array": lambda: np.array(computed),
    }


def files(folder):
    """A model of 64 MB of weights, beside NumPy's own file of the same bytes."""
    weights, graph = np.ones((4096, 4096), np.float32), of.Graph()
    (graph.placeholder("x", (None, 4096)) @ graph.variable("w", weights)).named("out")
    return {
        "np.save": lambda: np.save(folder / "w.npy", weights),
        "Graph.save": lambda: graph.save(folder / "model.fb"),
        "np.load": lambda: np.load(folder / "w.npy"),
        "of.load": lambda: of.load(folder / "model.fb"),
    }


def report(title, ways, read=np.array):
    contenders = [contender(name, run, read) for name, run in ways.items()]
    race(contenders, ROUNDS)
    print(f"\n{title}")
    for each in contenders:
        ratio = each.seconds / contenders[0].seconds
        print(f"  {each.name:28}{duration(each.seconds):>10}{ratio:8.2f}x the first's time")


if __name__ == "__main__":
    for size in SIZES:
        x, y = np.random.default_rng(size).normal(size=(2, size)).astype(np.float32)
        report(f"x + y, {size:,} elements", doors(x, y))
        report(f"To and from NumPy, {size:,} elements", conversions(x))
    with tempfile.TemporaryDirectory() as folder:
        report("Saving and loading 64 MB", files(Path(folder)), lambda _: np.zeros(1))
