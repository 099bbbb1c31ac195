"""Values that change as training goes on. Each follows the iteration, or the epoch, from 0."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

from opfuse.graph.training.settings import Setting

Clock = Literal["iteration", "epoch"]


class Schedule(Setting, ABC):
    by: Clock = "iteration"
    json_names: ClassVar = {"by": "scheduleType"}
    _lowest: ClassVar[Mapping[str, float]] = {}

    def __call__(self, iteration: int, epoch: int = 0) -> float:
        return self.at(epoch if self.by == "epoch" else iteration)

    @abstractmethod
    def at(self, count: int) -> float:
        """The value after `count` iterations or epochs."""

    def __post_init__(self) -> None:
        self._require(self.by in ("iteration", "epoch"), "by", "'iteration' or 'epoch'")
        for each in fields(self):  # type: ignore[arg-type]
            if each.type in (int, float):
                lowest = self._lowest.get(each.name, -math.inf)
                self._require_number(each.name, lowest, each.type)  # type: ignore[arg-type]

    def _entries(self, key: str, value: Any) -> dict[str, Any]:
        return {key: value.upper()} if key == "scheduleType" else super()._entries(key, value)

    @classmethod
    def _read(cls, key: str, data: Mapping[str, Any]) -> Any:
        value = data.get(key)
        if key == "baseSchedule":
            return Schedule.from_json(value)
        return value.lower() if key == "scheduleType" and isinstance(value, str) else value


Rate = float | Schedule


@dataclass(frozen=True)
class Fixed(Schedule):
    value: float
    java_class = "schedule.FixedSchedule"

    def at(self, count: int) -> float:
        return self.value


@dataclass(frozen=True)
class Exponential(Schedule):
    """initial_value * gamma ** i"""

    initial_value: float
    gamma: float
    by: Clock = "iteration"
    java_class = "schedule.ExponentialSchedule"

    def at(self, count: int) -> float:
        return self.initial_value * self.gamma**count


@dataclass(frozen=True)
class Inverse(Schedule):
    """initial_value / (1 + gamma * i) ** power"""

    initial_value: float
    gamma: float
    power: float
    by: Clock = "iteration"
    java_class = "schedule.InverseSchedule"

    def at(self, count: int) -> float:
        return self.initial_value / math.pow(1 + self.gamma * count, self.power)


@dataclass(frozen=True)
class Step(Schedule):
    """initial_value * decay_rate ** floor(i / step)"""

    initial_value: float
    decay_rate: float
    step: float
    by: Clock = "iteration"
    java_class = "schedule.StepSchedule"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(self.step > 0, "step", "a positive number")

    def at(self, count: int) -> float:
        return self.initial_value * self.decay_rate ** math.floor(count / self.step)


@dataclass(frozen=True)
class Sigmoid(Schedule):
    """initial_value / (1 + exp(-gamma * (i - step_size)))"""

    initial_value: float
    gamma: float
    step_size: int
    by: Clock = "iteration"
    java_class = "schedule.SigmoidSchedule"

    def at(self, count: int) -> float:
        exponent = self.gamma * (count - self.step_size)
        return self.initial_value * math.exp(min(exponent, 0)) / (1 + math.exp(-abs(exponent)))


@dataclass(frozen=True)
class Poly(Schedule):
    """initial_value * (1 + i / max_iter) ** power, and 0 from max_iter on.

    That is ND4J's formula, which decays only for a negative power.
    """

    initial_value: float
    power: float
    max_iter: int
    by: Clock = "iteration"
    java_class = "schedule.PolySchedule"

    def at(self, count: int) -> float:
        if count >= self.max_iter:
            return 0.0
        return self.initial_value * (1 + count / self.max_iter) ** self.power


@dataclass(frozen=True)
class Piecewise(Schedule):
    """Each of `pieces` holds from its key until the next. The first key is 0."""

    pieces: Mapping[int, float] = field(hash=False)
    by: Clock = "iteration"
    java_class = "schedule.MapSchedule"
    json_names: ClassVar = {**Schedule.json_names, "pieces": "values"}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require(isinstance(self.pieces, Mapping), "pieces", "a mapping")
        self._set("pieces", {int(start): Fixed(x).value for start, x in self.pieces.items()})
        self._require(0 in self.pieces, "pieces", "a value for 0")

    def at(self, count: int) -> float:
        return self.pieces[max(start for start in self.pieces if start <= count)]

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"values": {str(start): x for start, x in self.pieces.items()}}


@dataclass(frozen=True)
class Cycle(Schedule):
    """In each cycle: a straight rise to the maximum, a straight fall, then exponential decay."""

    initial_learning_rate: float
    max_learning_rate: float
    cycle_length: int
    annealing_length: int = 0
    annealing_decay: float = 0.1
    by: Clock = "iteration"
    java_class = "schedule.CycleSchedule"
    _lowest: ClassVar = {"cycle_length": 1, "annealing_length": 0}

    @property
    def _half(self) -> int:
        return max(self.cycle_length - self.annealing_length, 0) // 2

    @property
    def _increment(self) -> float:
        return (self.max_learning_rate - self.initial_learning_rate) / max(self._half, 1)

    def at(self, count: int) -> float:
        position = count % self.cycle_length
        if position < 2 * self._half:
            return self.max_learning_rate - self._increment * abs(position - self._half)
        annealed = position - (self.cycle_length - self.annealing_length)
        return self.initial_learning_rate * self.annealing_decay**annealed

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"stepSize": self._half, "increment": self._increment}


@dataclass(frozen=True)
class Ramp(Schedule):
    """A warm-up: `base`, scaled by a factor that rises to 1 over the first `iterations`."""

    base: Schedule
    iterations: int
    java_class = "schedule.RampSchedule"
    json_names: ClassVar = {"base": "baseSchedule", "iterations": "numIter"}
    _lowest: ClassVar = {"iterations": 1}

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set("base", self.base if isinstance(self.base, Schedule) else Fixed(self.base))

    def __call__(self, iteration: int, epoch: int = 0) -> float:
        return self.at(iteration) * self.base(iteration, epoch)

    def at(self, count: int) -> float:
        return min((count + 1) / self.iterations, 1.0)
