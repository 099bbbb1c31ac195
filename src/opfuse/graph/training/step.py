"""One training step as one Program: the loss, its gradients, and the update of each variable."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax.numpy as jnp

from opfuse.compiler.differentiation import reopened
from opfuse.compiler.program import Program, ProgramBuilder
from opfuse.compiler.types import SCALAR_TYPES
from opfuse.graph.training.config import TrainingConfig
from opfuse.graph.training.regularization import L1, L2, Regularization, WeightDecay
from opfuse.graph.training.updaters import Updater
from opfuse_lowering import Array, registry
from opfuse_lowering.binding import bind
from opfuse_lowering.declaration import define
from opfuse_lowering.op import Op


def _add_sign(update: Array, weight: Array, coefficient: float) -> Array:
    return update + coefficient * jnp.sign(weight)


def _add_weight(update: Array, weight: Array, coefficient: float) -> Array:
    return update + coefficient * weight


def _apply(weight: Array, update: Array, minimize: bool) -> Array:
    return weight - update if minimize else weight + update


_PENALTIES: dict[type[Regularization], Op] = {
    L1: define("l1_regularization", _add_sign, elementwise=True, widen=True),
    L2: define("l2_regularization", _add_weight, elementwise=True, widen=True),
    WeightDecay: define("weight_decay", _add_weight, elementwise=True, widen=True),
}
APPLY_UPDATE = define("apply_update", _apply, elementwise=True)


class Rule(NamedTuple):
    """All of a config that is compiled in. Its numbers are scalar arguments."""

    updater: type[Updater]
    hyperparameters: tuple[str, ...]
    penalties: tuple[type[Regularization], ...]
    minimize: bool

    @classmethod
    def of(cls, config: TrainingConfig) -> "Rule":
        updater, penalties = config.updater, tuple(map(type, config.regularization))
        return cls(type(updater), tuple(updater.values()), penalties, bool(config.minimize))


def step_scalars(config: TrainingConfig, iteration: int, epoch: int) -> list[float]:
    """The iteration, the updater's hyperparameters and each regularisation's coefficient."""
    values = {
        name: value(iteration, epoch) if callable(value) else value
        for name, value in vars(config.updater).items()
    }
    scalars = [float(iteration), *values.values()]
    for each in config.regularization:
        value = each.coefficient
        value = value(iteration, epoch) if callable(value) else value
        is_scaled = isinstance(each, WeightDecay) and each.apply_learning_rate
        scalars.append(value * values.get("learning_rate", 1.0) if is_scaled else value)
    return scalars


def step_program(gradients: Program, names: Sequence[str], rule: Rule, in_place: bool) -> Program:
    """From the state to the next state and the loss. The state is each weight, then its updater's.

    Its arrays are the state and then the others of `gradients`; its scalars end in `step_scalars`.
    Unless it works `in_place`, a spare buffer for each array of the state comes first, and is
    donated instead, so that the state outlives a step that fails.
    """
    builder = reopened(gradients)
    loss, *slopes = gradients.outputs
    scalars = {
        key: builder.input(SCALAR_TYPES[float]) for key in ("iteration", *rule.hyperparameters)
    }
    penalties = [(kind, builder.input(SCALAR_TYPES[float])) for kind in rule.penalties]
    before: list[int] = []
    after: list[int] = []
    for name, weight, update in zip(names, gradients.arrays, slopes, strict=False):
        state = [builder.input(builder.types[weight]) for _ in rule.updater.state_keys]
        before += weight, *state
        for kind, coefficient in penalties:
            if kind is not WeightDecay:
                (update,) = _call(builder, _PENALTIES[kind], [update, weight, coefficient], name)
        if rule.updater.op_name:
            op = registry.find(rule.updater.op_name)
            numbers = [scalars[key] for key in op.parameters if key in scalars]
            update, *state = _call(builder, op, [update, *state, *numbers], name)
        for kind, coefficient in penalties:
            if kind is WeightDecay:
                (update,) = _call(builder, _PENALTIES[kind], [update, weight, coefficient], name)
        after += (
            *_call(builder, APPLY_UPDATE, [weight, update], name, minimize=rule.minimize),
            *state,
        )
    spares = [] if in_place else [builder.input(builder.types[value]) for value in before]
    arrays = (*spares, *before, *gradients.arrays[len(names) :])
    return replace(builder.finish([*after, loss]), arrays=arrays, donated=len(before))


def _call(
    builder: ProgramBuilder, op: Op, inputs: Sequence[int], location: str, **static: Any
) -> tuple[int, ...]:
    binding, _ = bind(op, dict.fromkeys(op.parameters, 0.0) | static)
    return builder.call(binding, inputs, location).outputs
