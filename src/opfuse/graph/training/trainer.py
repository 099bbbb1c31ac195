"""Gradients and training steps of one model, and the buffers that the steps reuse."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from opfuse.compiler.buffers import failure_of, on_device, private_copy
from opfuse.compiler.placement import place_of, put, put_like
from opfuse.compiler.program import Program
from opfuse.graph.cache import BoundedCache
from opfuse.graph.model import Model
from opfuse.graph.session import Session
from opfuse.graph.steps import Name
from opfuse.graph.training.config import ConfigLike, TrainingConfig, as_config
from opfuse.graph.training.objective import Differentiated, Objective, loss_names, trainable_names
from opfuse.graph.training.step import Rule, step_program, step_scalars
from opfuse.runtime.launch import launch
from opfuse.runtime.modes import current
from opfuse_lowering import OpError, OpStatus

_MAX_OBJECTIVES = 16
_MAX_STEPS = 256


class Plan(NamedTuple):
    """What is trained, and how."""

    losses: tuple[str, ...]
    objective: Objective
    config: TrainingConfig
    rule: Rule


class _Progress(NamedTuple):
    """The state of training, in buffers that nothing else has seen."""

    plan: Plan
    stored: Mapping[str, Any]  # the model's arrays when training took over
    state: list[Any]  # each weight, then its updater's arrays
    iteration: int
    epoch: int
    shardings: list[Any] | None  # those that the state must keep, if it is on several devices


class Trainer:
    """Keeps the newest weights to itself, so that each step can donate them.

    Reading the model's arrays publishes them. What is published is never donated: the next step
    works on a copy.
    """

    def __init__(self, session: Session) -> None:
        self.session, self._model = session, session.model
        self._objectives: BoundedCache[tuple, Objective] = BoundedCache(_MAX_OBJECTIVES)
        self._steps: BoundedCache[tuple, Program] = BoundedCache(_MAX_STEPS)
        self._can_fail: BoundedCache[Differentiated, bool] = BoundedCache(_MAX_STEPS)
        self._progress: _Progress | None = None
        self._spares: list[Any] | None = None
        self._given: ConfigLike | None = None
        self._lock = session.lock
        self._failure: RuntimeError | None = None  # what took the newest weights, until reported

    def gradients(
        self, feeds: Mapping[str, Any], wrt: Sequence[str], losses: tuple[str, ...]
    ) -> dict[str, jax.Array]:
        """By name. One that the losses are not computed from has a gradient of zeros."""
        objective, stored = self._objective(losses, tuple(wrt)), self._model.arrays
        fed = _captured(objective.fed(feeds))
        found, values = objective.prepare(stored, fed)
        known: dict[Any, Any] = {**stored, **feeds, **fed}
        arrays = [*map(known.__getitem__, objective.varied), *found.other_arrays(values)]
        _, *outputs = launch(found.program, arrays, found.scalars, current.modes).checked()
        gradients = dict(zip(objective.varied, outputs, strict=True))
        for name in set(wrt) - gradients.keys():
            if name not in known:
                raise OpError("its gradient needs a feed", repr(name), OpStatus.BAD_INPUT)
            shape, dtype = np.shape(known[name]), self._model.variables[name].dtype
            gradients[name] = on_device(np.zeros(shape, dtype))
        return {name: gradients[name] for name in wrt}

    @property
    def config(self) -> TrainingConfig | None:
        """The model's config, with the counts that training has reached."""
        with self._lock:
            self.publish()
            data = self._model.training_config
            return None if data is None else TrainingConfig.from_json(data)

    def snapshot(self) -> Model:
        """The model at one moment, between two steps."""
        with self._lock:
            self.publish()
            return copy.copy(self._model)

    def configure(self, given: ConfigLike | None) -> None:
        """Replace the model's config. The updater's state stays if its kind does."""
        with self._lock:
            if given is self._given and isinstance(given, TrainingConfig | str):
                return  # its counts, if it has any, have gone on since
            new = None if given is None else as_config(given).to_json()
            self.publish()
            old = self._model.training_config or {}
            if new is None or _updater_class(old) != _updater_class(new):
                old = old | {"iterationCount": 0, "epochCount": 0}
                self._model.updater_state = {}
            self._model.training_config = new and old | new
            self._given = given

    def plan(self) -> Plan:
        """The plan that the model's config and losses now make."""
        with self._lock:
            losses = loss_names(self._model)
            objective = self._objective(losses, trainable_names(self._model))
            if self._progress and self._progress.plan.objective is objective:
                return self._progress.plan
            config = self.config
        if config is None:
            cause = "the graph has none; pass one, such as `of.training.Adam(1e-3)`"
            raise OpError(cause, "config", OpStatus.BAD_PARAMS, "fit")
        if not objective.varied:
            cause = f"no trainable variable has a part in {', '.join(map(repr, losses))}"
            raise OpError(cause, None, OpStatus.BAD_GRAPH, "fit")
        return Plan(losses, objective, config, Rule.of(config))

    @property
    def counts(self) -> tuple[int, int]:
        """The iterations and the epochs done so far."""
        with self._lock:
            if self._progress:
                return self._progress.iteration, self._progress.epoch
            data = self._model.training_config or {}
            return data.get("iterationCount") or 0, data.get("epochCount") or 0

    def step(self, feeds: Mapping[str, Any]) -> jax.Array:
        """Train on one batch, and return its loss without waiting for it."""
        with self._lock:
            plan = self._progress.plan if self._progress else self.plan()
            fed = _captured(plan.objective.fed(feeds))
            stored = self._progress.stored if self._progress else self._model.arrays
            found, values = plan.objective.prepare(stored, fed)
            program, in_place = self._step_program(plan, found)
            if self._failure:
                raise self._failure
            progress = self._progress or self._take_over(plan)
            _, _, state, iteration, epoch, _ = progress
            spares = [] if in_place else self._spares or [_blank(array) for array in state]
            self._spares = None
            *following, loss = launch(
                program,
                [*spares, *state, *found.other_arrays(values)],
                [*found.scalars, *step_scalars(plan.config, iteration, epoch)],
                current.modes,
            ).checked()
            if progress.shardings:  # XLA may lay a result out as its gradient is
                following = list(map(_resharded, following, progress.shardings))
            if self._progress is not progress:  # a listener has read the weights
                self._withhold()
            elif not in_place:
                self._spares = state
            self._progress = progress._replace(state=following, iteration=iteration + 1)
        return loss

    def end_epoch(self) -> None:
        with self._lock:
            if self._progress:
                self._progress = self._progress._replace(epoch=self._progress.epoch + 1)
            elif data := self._model.training_config:
                self._model.training_config = data | {"epochCount": self.counts[1] + 1}

    def release_spares(self) -> None:
        self._spares = None

    def publish(self) -> None:
        """Bring the model up to date. If the device lost a step, it stays as it last was."""
        with self._lock:
            progress, model = self._progress, self._model
            if progress and (failure := failure_of(progress.state)):
                self._failure = failure
            elif progress:
                keys, state = progress.plan.rule.updater.state_keys, iter(progress.state)
                weights, updater_state = {}, dict(model.updater_state)
                for name in progress.plan.objective.varied:
                    weights[name] = next(state)
                    updater_state[name] = {key: next(state) for key in keys}
                counts = {"iterationCount": progress.iteration, "epochCount": progress.epoch}
                model.store(weights, updater_state, (model.training_config or {}) | counts)
            self._progress = self._spares = model.before_reading = None

    def recover(self, error: BaseException) -> None:
        """Bring the model up to date after `error`, and tell there of any steps that it cost."""
        with self._lock:
            self.publish()
            if self._failure:
                self._failure = None
                error.add_note(
                    "The newest weights were lost with this step. "
                    f"The graph is as it was after {self.counts[0]} iterations."
                )

    def _take_over(self, plan: Plan) -> _Progress:
        stored, updater = self._model.arrays, plan.config.updater
        state, places = [], []
        for name in plan.objective.varied:
            weight, saved = stored[name], self._model.updater_state.get(name, {})
            state.append(weight)
            places += [place_of(weight)] * (1 + len(updater.state_keys))
            for key in updater.state_keys:
                if key not in saved:
                    state.append(np.full(weight.shape, updater.initial_state, weight.dtype))
                elif saved[key].size == weight.size:
                    state.append(_as_like(saved[key], weight))
                else:
                    cause = f"its updater state {key!r} has shape {saved[key].shape}"
                    raise OpError(f"{cause}, not {weight.shape}", repr(name), OpStatus.BAD_SHAPE)
        shardings = [place and place.sharding for place in places]
        with jax.core.eval_context(), jax.enable_x64(True):
            state = list(map(_resharded, state, shardings))
            copies = jax.device_put(state, shardings, may_alias=False)
        is_spread = any(place and place.is_spread for place in places)
        self._withhold()
        self._progress = _Progress(
            plan, stored, copies, *self.counts, shardings if is_spread else None
        )
        return self._progress

    def _withhold(self) -> None:
        self._model.before_reading = self.publish
        self.session.forget_arguments()

    def _objective(self, losses: tuple[str, ...], wrt: tuple[str, ...]) -> Objective:
        layout = self.session.layout
        key = losses, wrt, layout and layout.whole  # its Programs hold the model's constants
        found = self._objectives.get(key)
        return found or self._objectives.keep(key, Objective(self.session, losses, wrt))

    def _step_program(self, plan: Plan, found: Differentiated) -> tuple[Program, bool]:
        """The Program, and whether it works in place: only if nothing can stop it halfway."""
        can_fail = self._can_fail.get(found)
        if can_fail is None:
            can_fail = self._can_fail.keep(found, any(c.op.checks for c in found.program.calls))
        hooks = current.modes.hooks
        in_place = not can_fail and not (hooks and hooks.inspects)
        key = found, plan.rule, in_place
        program = self._steps.get(key)
        if program is None:
            self.publish()  # a new kind of batch may not fit in memory, and would take the weights
            program = step_program(found.program, plan.objective.varied, plan.rule, in_place)
            self._steps.keep(key, program)
        return program, in_place


def _captured(fed: dict[Name, Any]) -> dict[Name, Any]:
    """A launch in flight would see the caller's later writes to a NumPy array."""
    return {
        name: private_copy(x, x.dtype) if x.__class__ is np.ndarray else x
        for name, x in fed.items()
    }


def _as_like(state: Any, weight: jax.Array) -> Any:
    if isinstance(state, jax.Array):
        return state
    return private_copy(state.reshape(weight.shape), weight.dtype)


def _resharded(array: Any, sharding: Any) -> Any:
    is_there = sharding is None or (place_of(array) and array.sharding == sharding)
    return array if is_there else put(array, sharding)


def _blank(array: jax.Array) -> Any:
    return put_like(np.zeros(array.shape, array.dtype), array)


def _updater_class(data: Mapping[str, Any]) -> Any:
    updater = data.get("updater")
    return updater.get("@class") if isinstance(updater, Mapping) else None
