"""What a SameDiff file holds, as plain data. Variables are wired to nodes by name."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal, NamedTuple

import numpy as np

STRING = np.dtype(str)  # the dtype of a variable that holds text, of whatever length


class Kind(IntEnum):
    """What a variable is, numbered as in the file."""

    VARIABLE = 0  # trainable
    CONSTANT = 1
    ARRAY = 2  # a node's output
    PLACEHOLDER = 3
    SEQUENCE = 4


class OpType(IntEnum):
    """A node's family, numbered as in the file."""

    TRANSFORM_FLOAT = 0
    TRANSFORM_SAME = 1
    TRANSFORM_BOOL = 2
    TRANSFORM_STRICT = 3
    TRANSFORM_ANY = 4
    REDUCE_FLOAT = 5
    REDUCE_SAME = 6
    REDUCE_LONG = 7
    REDUCE_BOOL = 8
    INDEX_REDUCE = 9
    SCALAR = 10
    SCALAR_BOOL = 11
    BROADCAST = 12
    BROADCAST_BOOL = 13
    PAIRWISE = 14
    PAIRWISE_BOOL = 15
    REDUCE_3 = 16
    SUMMARYSTATS = 17
    SHAPE = 18
    AGGREGATION = 19
    RANDOM = 20
    CUSTOM = 21
    GRAPH = 22
    VARIABLE = 40
    BOOLEAN = 60
    LOGIC = 119
    UDF = 120


# The op numbers of the LOGIC nodes that control flow is made of.
LOGIC_NUMBERS = {
    "switch": 30,
    "merge": 60,
    "loop_cond": 70,
    "next_iteration": 80,
    "exit": 90,
    "enter": 100,
}

PropertyKind = Literal["ints", "longs", "doubles", "arrays", "bools", "strings"]


class Property(NamedTuple):
    """A field of the Java op object. No kind means null, and an empty shape a single value."""

    kind: PropertyKind | None = None
    values: tuple[Any, ...] = ()
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Variable:
    name: str
    kind: Kind
    dtype: np.dtype | None = None  # None if the file does not say
    shape: tuple[int, ...] | None = None  # only a hint, with -1 for an unknown size
    control_deps: tuple[str, ...] = ()  # the nodes that it waits for
    control_dep_for_nodes: tuple[str, ...] = ()
    control_dep_for_variables: tuple[str, ...] = ()

    def describe(self) -> str:
        """The declared dtype and shape, such as `float32[?, 784]`."""
        dtype = "any dtype" if self.dtype is None else self.dtype.name
        if self.shape is None:
            return dtype
        return f"{dtype}[{', '.join('?' if size < 0 else str(size) for size in self.shape)}]"

    def __repr__(self) -> str:
        return f"<{self.kind.name.lower()} {self.name!r}: {self.describe()}>"


class Input(NamedTuple):
    """Stands for one of a node's inputs among its named parameters."""

    position: int


@dataclass(frozen=True, eq=False)
class Node:
    """One call of an op, in ND4J's convention."""

    name: str
    op_name: str
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    op_type: OpType = OpType.CUSTOM
    op_number: int = 0  # the name's hash, or the number within a legacy family
    iargs: tuple[int, ...] = ()
    targs: tuple[float, ...] = ()  # a legacy op's extra arguments
    bargs: tuple[bool, ...] = ()
    dargs: tuple[int, ...] = ()  # ND4J's dtype codes
    sargs: tuple[str, ...] = ()
    dimensions: tuple[int, ...] = ()  # a legacy op's axes
    scalar: np.ndarray | None = None  # a scalar op's operand
    properties: Mapping[str, Property] = field(default_factory=dict)
    control_deps: tuple[str, ...] = ()  # the nodes that it waits for
    variable_control_deps: tuple[str, ...] = ()  # the variables that it waits for
    control_dep_for: tuple[str, ...] = ()
    named: Mapping[str, Any] | None = None  # only for a built call that the lists cannot express
    unsavable: str | None = None  # why no file can give ND4J this built call; it still runs
    source: str | None = None  # the `file:line` that built it; no file holds that

    def values_of(self, name: str) -> tuple[Any, ...]:
        """The values of a property; none if it is absent or null."""
        return self.properties[name].values if name in self.properties else ()

    def value_of(self, name: str, default: Any = None) -> Any:
        return (*self.values_of(name), default)[0]


@dataclass(eq=False)
class Model:
    """Variables and nodes may be added at any time, but those present never change."""

    variables: dict[str, Variable] = field(default_factory=dict)
    nodes: list[Node] = field(default_factory=list)  # not always in dependency order
    _arrays: dict[str, Any] = field(default_factory=dict)
    loss_variables: list[str] = field(default_factory=list)
    training_config: dict[str, Any] | None = None  # ND4J's JSON, parsed
    updater_state: dict[str, dict[str, Any]] = field(default_factory=dict)  # by variable and key
    sequences: dict[str, tuple[np.ndarray, ...]] = field(default_factory=dict)
    # Set while training has newer values than the model. Calling it stores them.
    before_reading: Callable[[], None] | None = None

    @property
    def arrays(self) -> dict[str, Any]:
        """The values of variables, constants and placeholders that have a default.

        They are JAX arrays, or NumPy arrays of strings. Only `Session.assign` and training
        change one.
        """
        if store_newer := self.before_reading:
            store_newer()
        return self._arrays

    @arrays.setter
    def arrays(self, arrays: dict[str, Any]) -> None:
        self._arrays = arrays

    def store(self, weights: Mapping[str, Any], state: dict, config: dict[str, Any]) -> None:
        """Take in what training has reached: weights, updater state and the config's counts."""
        arrays = {**self._arrays, **weights}
        self._arrays, self.updater_state, self.training_config = arrays, state, config

    def names(self, kind: Kind) -> list[str]:
        return [name for name, variable in self.variables.items() if variable.kind is kind]

    def kind_of(self, name: Any) -> Kind | None:
        return self.variables[name].kind if name in self.variables else None
