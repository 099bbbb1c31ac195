"""Regularisation. As in ND4J, it applies to every trained variable, biases too."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from opfuse.graph.training.schedules import Fixed, Rate, Schedule
from opfuse.graph.training.settings import Setting


class Regularization(Setting):
    coefficient: Rate

    def __post_init__(self) -> None:
        if not isinstance(self.coefficient, Schedule):
            self._require_number("coefficient", low=0)

    def _entries(self, key: str, value: Any) -> dict[str, Any]:
        return super()._entries(key, Fixed(value) if isinstance(value, float) else value)

    @classmethod
    def _read(cls, key: str, data: Mapping[str, Any]) -> Any:
        if not isinstance(data.get(key), Mapping):
            return data.get(key)
        schedule = Schedule.from_json(data[key])
        return schedule.value if isinstance(schedule, Fixed) else schedule


@dataclass(frozen=True)
class L1(Regularization):
    """Adds coefficient * sign(weight) to the gradient."""

    coefficient: Rate
    java_class = "learning.regularization.L1Regularization"
    json_names: ClassVar = {"coefficient": "l1"}


@dataclass(frozen=True)
class L2(Regularization):
    """Adds coefficient * weight to the gradient."""

    coefficient: Rate
    java_class = "learning.regularization.L2Regularization"
    json_names: ClassVar = {"coefficient": "l2"}


@dataclass(frozen=True)
class WeightDecay(Regularization):
    """Adds coefficient * weight to the updater's result, times the learning rate if so asked."""

    coefficient: Rate
    apply_learning_rate: bool = True
    java_class = "learning.regularization.WeightDecay"
    json_names: ClassVar = {"coefficient": "coeff", "apply_learning_rate": "applyLR"}
