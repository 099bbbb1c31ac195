"""The parts of a training config: frozen dataclasses that read and write ND4J's JSON."""

import dataclasses
import math
import numbers
import re
from collections.abc import Mapping
from typing import Any, ClassVar, Self


class Setting:
    """A field is saved under its name in camel case, unless `json_names` gives another."""

    java_class: ClassVar[str]  # below org.nd4j.linalg
    json_names: ClassVar[Mapping[str, str]] = {}

    def values(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}  # type: ignore[arg-type]

    def to_json(self) -> dict[str, Any]:
        entries = {"@class": f"org.nd4j.linalg.{self.java_class}"}
        for name, value in self.values().items():
            entries |= self._entries(self._key(name), value)
        return entries

    @classmethod
    def from_json(cls, data: Any) -> Self:
        """The setting of this family that `data` describes."""
        name = str(data.get("@class")).rpartition(".")[2] if isinstance(data, Mapping) else data
        for kind in cls.__subclasses__():
            if isinstance(data, Mapping) and kind.java_class.endswith(f".{name}"):
                keys = {field.name: kind._key(field.name) for field in dataclasses.fields(kind)}  # type: ignore[arg-type]
                found = {field: kind._read(key, data) for field, key in keys.items()}
                return kind(**{field: x for field, x in found.items() if x is not None})
        raise ValueError(f"there is no {cls.__name__.lower()} {name!r}")

    @classmethod
    def _key(cls, field: str) -> str:
        return cls.json_names.get(field) or re.sub("_(.)", lambda match: match[1].upper(), field)

    def _entries(self, key: str, value: Any) -> dict[str, Any]:
        return {key: value.to_json() if isinstance(value, Setting) else value}

    @classmethod
    def _read(cls, key: str, data: Mapping[str, Any]) -> Any:
        return data.get(key)

    def _set(self, field: str, value: Any) -> None:
        object.__setattr__(self, field, value)

    def _require(self, condition: object, field: str, expected: str) -> None:
        if not condition:
            cause = f"expected {expected}, got {getattr(self, field)!r}"
            raise ValueError(f"{type(self).__name__}: {field}: {cause}")

    def _require_number(self, field: str, low: float = -math.inf, kind: type = float) -> None:
        """Insist on a finite number of at least `low`, and keep it as a plain `kind`."""
        value = getattr(self, field)
        value = value.item() if getattr(value, "shape", None) == () else value
        is_number = isinstance(value, numbers.Real) and math.isfinite(value)
        expected = "an integer" if kind is int else "a finite number"
        expected += f" of at least {low}" if low > -math.inf else ""
        self._require(is_number and low <= value and kind(value) == value, field, expected)
        self._set(field, kind(value))
