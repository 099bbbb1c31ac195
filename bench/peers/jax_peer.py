"""JAX by hand: eager, under `jax.jit`, and with its own NaN checks."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import checkify

from bench.peers.expressions import chain_function, ufunc
from bench.timing import contender


def _nan_checks(function, *arguments):
    checked = jax.jit(checkify.checkify(function, errors=checkify.float_checks))
    plain = jax.jit(function)

    def with_checkify():
        error, result = checked(*arguments)
        error.throw()
        return jax.block_until_ready(result)

    def with_debug_nans():
        with jax.debug_nans(True), jax.debug_infs(True):
            return jax.block_until_ready(plain(*arguments))

    return {"checkify": with_checkify, "jax_debug_nans": with_debug_nans}


def chain(work):
    function = chain_function(work, jnp, ufunc, in_place=False)
    x, y = map(jnp.array, work.inputs())
    if work.panic:
        yield from (contender(name, run) for name, run in _nan_checks(function, x, y).items())
        return
    jitted = jax.jit(function)
    yield contender("eager JAX", lambda: function(x, y).block_until_ready())
    yield contender("jax.jit", lambda: jitted(x, y).block_until_ready())
    if work.in_place and x.size > 4096:
        reads_y = any(operand == "y" for _, operand in work.steps)
        one_pass = jax.jit(lambda x, y: (y if reads_y else 1) - x, donate_argnums=0)
        state = [x + 0]

        def run():
            state[0] = one_pass(state[0], y).block_until_ready()

        yield contender("(one pass over the memory)", run, lambda _: None)


class Layers:
    relu, sigmoid, tanh, softmax = map(
        staticmethod, (jax.nn.relu, jax.nn.sigmoid, jnp.tanh, jax.nn.softmax)
    )

    @staticmethod
    def dense(x, weights, bias):
        return x @ weights + bias

    @staticmethod
    def conv(x, kernel, bias):
        layout = ("NCHW", "HWIO", "NCHW")
        y = lax.conv_general_dilated(x, kernel, (1, 1), "VALID", dimension_numbers=layout)
        return y + bias[:, None, None]

    @staticmethod
    def max_pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


def network(work):
    weights, x = jax.device_put(work.weights()), work.feeds()["in"]

    def forward(weights, x):
        return work.forward(Layers, weights, x)

    if work.panic:
        yield from (contender(name, run) for name, run in _nan_checks(forward, weights, x).items())
        return
    jitted = jax.jit(jax.default_matmul_precision("highest")(forward))
    yield contender("jax.jit", lambda: np.asarray(jitted(weights, x)))
