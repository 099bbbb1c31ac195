"""Updaters: each names an op of the catalog, and holds that op's hyperparameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from opfuse.graph.training.schedules import Rate, Schedule
from opfuse.graph.training.settings import Setting

# For each value that may follow a schedule, the key of that schedule.
_SCHEDULE_KEYS = {"learningRate": "learningRateSchedule", "momentum": "momentumISchedule"}


class Updater(Setting):
    op_name: ClassVar[str | None]
    state_keys: ClassVar[tuple[str, ...]] = ()  # ND4J's names for the op's arrays of state

    @property
    def initial_state(self) -> float:
        return 0.0

    def __post_init__(self) -> None:
        for name, value in self.values().items():
            if not (isinstance(value, Schedule) and self._key(name) in _SCHEDULE_KEYS):
                self._require_number(name, low=0)
            if name in ("beta1", "beta2", "rho", "decay"):
                self._require(value <= 1, name, "a number from 0 to 1")

    def _entries(self, key: str, value: Any) -> dict[str, Any]:
        if isinstance(value, Schedule):
            return {key: "NaN", _SCHEDULE_KEYS[key]: value.to_json()}
        return {key: value}

    @classmethod
    def _read(cls, key: str, data: Mapping[str, Any]) -> Any:
        schedule = data.get(_SCHEDULE_KEYS.get(key, ""))
        return Schedule.from_json(schedule) if schedule else data.get(key)


@dataclass(frozen=True)
class NoOp(Updater):
    """The update is the gradient itself."""

    java_class, op_name = "learning.config.NoOp", None


@dataclass(frozen=True)
class Sgd(Updater):
    learning_rate: Rate = 1e-3
    java_class, op_name = "learning.config.Sgd", "sgd_updater"


@dataclass(frozen=True)
class Nesterovs(Updater):
    learning_rate: Rate = 0.1
    momentum: Rate = 0.9
    java_class, op_name, state_keys = "learning.config.Nesterovs", "nesterovs_updater", ("V",)


@dataclass(frozen=True)
class AdaGrad(Updater):
    learning_rate: Rate = 0.1
    epsilon: float = 1e-6
    java_class, op_name, state_keys = "learning.config.AdaGrad", "ada_grad_updater", ("grad",)

    @property
    def initial_state(self) -> float:
        return self.epsilon


@dataclass(frozen=True)
class RmsProp(Updater):
    learning_rate: Rate = 0.1
    decay: float = 0.95
    epsilon: float = 1e-8
    java_class, op_name, state_keys = "learning.config.RmsProp", "rms_prop_updater", ("G",)
    json_names: ClassVar = {"decay": "rmsDecay"}

    @property
    def initial_state(self) -> float:
        return self.epsilon


@dataclass(frozen=True)
class AdaDelta(Updater):
    rho: float = 0.95
    epsilon: float = 1e-6
    java_class, op_name = "learning.config.AdaDelta", "ada_delta_updater"
    state_keys = "msg", "msdx"


@dataclass(frozen=True)
class _Moments:
    learning_rate: Rate = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8


@dataclass(frozen=True)
class Adam(_Moments, Updater):
    java_class, op_name, state_keys = "learning.config.Adam", "adam_updater", ("V", "M")


@dataclass(frozen=True)
class Nadam(_Moments, Updater):
    java_class, op_name, state_keys = "learning.config.Nadam", "nadam_updater", ("V", "M")


@dataclass(frozen=True)
class AdaMax(_Moments, Updater):
    java_class, op_name, state_keys = "learning.config.AdaMax", "ada_max_updater", ("V", "M")


@dataclass(frozen=True)
class AMSGrad(_Moments, Updater):
    java_class, op_name = "learning.config.AMSGrad", "ams_grad_updater"
    state_keys = "V", "M", "V_HAT"


@dataclass(frozen=True)
class AdaBelief(_Moments, Updater):
    epsilon: float = 1e-14
    java_class, op_name, state_keys = "learning.config.AdaBelief", "adabelief_updater", ("S", "M")
