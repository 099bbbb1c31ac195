"""JAX by hand: eager, under `jax.jit`, and with its own NaN checks."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import checkify

from bench.peers.expressions import chain_function, ufunc
from bench.timing import contender
from bench.workloads.networks import LEARNING_RATE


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
    swish = staticmethod(jax.nn.swish)
    relu, sigmoid, tanh, softmax = map(
        staticmethod, (jax.nn.relu, jax.nn.sigmoid, jnp.tanh, jax.nn.softmax)
    )

    @staticmethod
    def dense(x, weights, bias):
        return x @ weights + bias

    @staticmethod
    def conv(x, kernel, bias, stride=1, padding=0, groups=1):
        y = lax.conv_general_dilated(
            x,
            kernel,
            [stride] * 2,
            [(padding, padding)] * 2,
            None,
            None,
            ("NCHW", "HWIO", "NCHW"),
            groups,
        )
        return y + bias[:, None, None]

    @classmethod
    def depthwise(cls, x, kernel, bias, stride):
        return cls.conv(x, kernel.swapaxes(2, 3), bias, stride, 1, x.shape[1])

    @staticmethod
    def max_pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")

    @staticmethod
    def mean(x, axes):
        return x.mean(axes)

    @staticmethod
    def layer_norm(x, gain, shift):
        return jax.nn.standardize(x, epsilon=0) * gain + shift

    @staticmethod
    def attention(q, k, v, scale):
        return jax.nn.dot_product_attention(q, k, v, scale=scale)

    @staticmethod
    def repeat(count, body, x):
        return lax.fori_loop(0, count, lambda _, y: body(y), x)


def _forward(work):
    @jax.default_matmul_precision("highest")
    def forward(weights, x):
        return work.forward(Layers, lambda name, *shape: weights[name], x)

    return forward


def network(work):
    weights, x = jax.device_put(work.weights()), work.feeds()["in"]
    if work.panic:
        checks = _nan_checks(_forward(work), weights, x)
        yield from (contender(name, run) for name, run in checks.items())
        return
    jitted = jax.jit(_forward(work))
    yield contender("jax.jit", lambda: np.asarray(jitted(weights, x)))


def training(work):
    feeds, state = work.feeds(), [jax.tree.map(jnp.array, work.weights())]

    def loss(weights, x, label):
        out = _forward(work)(weights, x)
        return -jnp.mean(label * jnp.log(out) + (1 - label) * jnp.log(1 - out))

    def step(weights, feeds):
        gradients = jax.grad(loss)(weights, feeds["in"], feeds["label"])
        return jax.tree.map(lambda w, g: w - LEARNING_RATE * g, weights, gradients)

    if work.panic:
        checks = _nan_checks(step, state[0], feeds)
        yield from (contender(name, run, work.update) for name, run in checks.items())
        return
    jitted = jax.jit(step, donate_argnums=0)

    def run(steps=1):
        for _ in range(steps):
            state[0] = jitted(state[0], feeds)
        return jax.block_until_ready(state[0])

    yield contender("jax.jit", run, work.update, is_batched=True)
