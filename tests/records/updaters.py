"""The references follow the papers' notation: g the gradient, m and v its moments, t the step."""

import numpy as np

from tests.support.records import Sample, record

ADAM = [0.5, 0.75, 0.875, 1e-3]


def updater(name, reference, states, floats):
    """`states` has a letter for each array after the first: "+" if it is positive, else "x"."""

    def arrays(draw, *shape):
        return [
            draw(*shape),
            *(draw.positive(*shape) if s == "+" else draw(*shape) for s in states),
        ]

    def samples(draw):
        as_inputs = [np.array(value, draw.dtype) for value in floats]
        return [
            Sample(arrays(draw, draw.n, 4), iargs=[2], targs=floats),
            Sample(arrays(draw, draw.n, 4) + as_inputs),
        ]

    def bad(draw):
        good = arrays(draw, 2, 3)
        short = Sample(good, targs=floats[:-1], error="as inputs or as targs")
        mismatched = Sample([draw(3, 2), *good[1:]], targs=floats, error=r"expected shape \(3, 2\)")
        return [short, mismatched] if states else [short]

    record(name, reference, samples, bad=bad)


def nesterov(g, v, learning_rate, momentum):
    new = momentum * v - learning_rate * g
    return -momentum * new + learning_rate * g, new


def ada_grad(g, h, learning_rate, epsilon):
    return learning_rate * g / (np.sqrt(h + g * g) + epsilon), h + g * g


def rms_prop(g, v, learning_rate, decay, epsilon):
    v = v + (1 - decay) * (g * g - v)
    return learning_rate * g / (np.sqrt(v) + epsilon), v


def ada_delta(g, v, u, rho, epsilon):
    v = v + (1 - rho) * (g * g - v)
    delta = np.sqrt(u + epsilon) / np.sqrt(v + epsilon) * g
    return delta, v, u + (1 - rho) * (delta * delta - u)


def moments(g, v, m, beta1, beta2, **_):
    return v + (1 - beta2) * (g * g - v), m + (1 - beta1) * (g - m)


def adam_step(v, m, learning_rate, beta1, beta2, epsilon, iteration):
    t = iteration + 1
    return learning_rate * np.sqrt(1 - beta2**t) / (1 - beta1**t) * m / (np.sqrt(v) + epsilon)


def adam(g, v, m, **settings):
    v, m = moments(g, v, m, **settings)
    return adam_step(v, m, **settings), v, m


def adabelief(g, s, m, **settings):
    _, m = moments(g, s, m, **settings)
    s = moments(g - m, s, m, **settings)[0] + settings["epsilon"]
    return adam_step(s, m, **settings), s, m


def ams_grad(g, v, m, h, **settings):
    v, m = moments(g, v, m, **settings)
    return adam_step(np.maximum(h, v), m, **settings), v, m, np.maximum(h, v)


def nadam(g, v, m, learning_rate, beta1, beta2, epsilon, iteration):
    v, m = moments(g, v, m, beta1, beta2)
    ahead = (beta1 * m + (1 - beta1) * g) / (1 - beta1 ** (iteration + 1))
    return learning_rate * ahead / (np.sqrt(v) + epsilon), v, m


def ada_max(g, u, m, learning_rate, beta1, beta2, iteration):
    u, m = np.maximum(beta2 * u, np.abs(g)), moments(g, u, m, beta1, beta2)[1]
    return learning_rate / (1 - beta1 ** (iteration + 1)) * m / u, u, m


updater("sgd_updater", lambda g, learning_rate: g * learning_rate, "", [0.5])
updater("apply_sgd", lambda w, g, learning_rate: w - g * learning_rate, "x", [0.5])
updater("nesterovs_updater", nesterov, "x", [0.5, 0.75])
updater("ada_grad_updater", ada_grad, "+", [0.5, 1e-3])
updater("rms_prop_updater", rms_prop, "+", [0.5, 0.75, 1e-3])
updater("ada_delta_updater", ada_delta, "++", [0.75, 1e-3])
updater("adam_updater", adam, "+x", ADAM)
updater("adabelief_updater", adabelief, "+x", ADAM)
updater("ams_grad_updater", ams_grad, "+x+", ADAM)
updater("nadam_updater", nadam, "+x", ADAM)
updater("ada_max_updater", ada_max, "+x", ADAM)
