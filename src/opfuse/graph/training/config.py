"""How a graph is trained."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from opfuse.graph.training.regularization import Regularization
from opfuse.graph.training.updaters import Updater

_OPTIONAL_KEYS = {
    "features": "dataSetFeatureMapping",
    "labels": "dataSetLabelMapping",
    "iteration": "iterationCount",
    "epoch": "epochCount",
}


@dataclass(frozen=True)
class TrainingConfig:
    """An updater and regularisation, from `opfuse.training`.

    Args:
        minimize: If false, each update is added and not subtracted.
        features, labels: The placeholders that Java fills from a DataSet. `fit` has no use for
            them. If left out, the graph keeps those that it has.
        iteration, epoch: The counts that training starts from. If left out, the graph's own go on,
            unless the updater is of another kind than before.
        other: The entries of ND4J's JSON that opfuse only carries along.
    """

    updater: Updater
    regularization: Sequence[Regularization] = ()
    _: KW_ONLY
    minimize: bool = True
    features: Sequence[str] | None = None
    labels: Sequence[str] | None = None
    iteration: int | None = None
    epoch: int | None = None
    other: Mapping[str, Any] = field(default_factory=dict, repr=False, hash=False)

    def __post_init__(self) -> None:
        _require(isinstance(self.updater, Updater), "updater", "an updater", self.updater)
        for name, kind in {
            "regularization": Regularization,
            "features": str,
            "labels": str,
        }.items():
            given = getattr(self, name)
            if given is not None or kind is Regularization:
                listed = tuple(given) if isinstance(given, list | tuple) else (given,)
                fits = all(isinstance(each, kind) for each in listed)
                _require(fits, name, f"a list of {kind.__name__}", given)
                object.__setattr__(self, name, listed)
        for name in ("iteration", "epoch"):
            count = getattr(self, name)
            _require(count is None or (type(count) is int and count >= 0), name, "a count", count)

    @classmethod
    def from_json(cls, data: str | Mapping[str, Any]) -> "TrainingConfig":
        """From ND4J's JSON, as text or parsed. Raises `ValueError` if it describes no config."""
        other = dict(json.loads(data) if isinstance(data, str) else data)
        try:
            return cls(
                Updater.from_json(other.pop("updater", None)),
                [Regularization.from_json(x) for x in other.pop("regularization", None) or ()],
                minimize=bool(other.pop("minimize", True)),
                **{name: other.pop(key, None) for name, key in _OPTIONAL_KEYS.items()},
                other=other,
            )
        except TypeError as error:
            raise ValueError(f"TrainingConfig: the JSON is incomplete: {error}") from None

    def to_json(self) -> dict[str, Any]:
        """ND4J's JSON, ready for `json.dumps`."""
        optional = {key: getattr(self, name) for name, key in _OPTIONAL_KEYS.items()}
        return {
            "updater": self.updater.to_json(),
            "regularization": [each.to_json() for each in self.regularization],
            "minimize": bool(self.minimize),
            **{
                k: list(x) if isinstance(x, tuple) else x
                for k, x in optional.items()
                if x is not None
            },
            **self.other,
        }


ConfigLike = TrainingConfig | Updater | Mapping[str, Any] | str


def as_config(given: ConfigLike) -> TrainingConfig:
    if isinstance(given, str | Mapping):
        return TrainingConfig.from_json(given)
    return given if isinstance(given, TrainingConfig) else TrainingConfig(given)


def _require(condition: bool, argument: str, expected: str, given: Any) -> None:
    if not condition:
        raise ValueError(f"TrainingConfig: {argument}: expected {expected}, got {given!r}")
