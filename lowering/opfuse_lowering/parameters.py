"""An op's parameters: what each annotation means, and how a given value is converted."""

import inspect
import types
from collections.abc import Callable
from enum import Enum, auto
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, cast, get_args, get_origin

import jax
import numpy as np

from opfuse_lowering.dtypes import as_dtype


class Role(Enum):
    ARRAY = auto()
    SCALAR = auto()  # a number passed at run time, so that a new value compiles nothing
    STATIC = auto()  # part of the executable's identity
    KEY = auto()  # the source of randomness, which the runtime supplies


T = TypeVar("T")
Array = jax.Array
Ints = tuple[int, ...]
DType = np.dtype
Key = Annotated[jax.Array, Role.KEY]
Static = Annotated[T, Role.STATIC]  # for a float that decides a shape
Dynamic = Annotated[T, Role.SCALAR]  # for an int that does not, such as an iteration count
Number = Dynamic[int | float]  # a float, or an integer that a float would round

REQUIRED = inspect.Parameter.empty


class Parameter(NamedTuple):
    name: str
    role: Role
    convert: Callable[[Any], Any]
    default: Any
    variadic: bool

    @property
    def required(self) -> bool:
        return self.default is REQUIRED and self.role is not Role.KEY


def read_parameter(parameter: inspect.Parameter) -> Parameter:
    """Classify one parameter of an op's function by its annotation, or else by its default."""
    annotation, default = parameter.annotation, parameter.default
    if annotation is REQUIRED:
        annotation = Array if default is REQUIRED or default is None else type(default)
    if get_origin(annotation) in (Union, types.UnionType):
        annotation = next(member for member in get_args(annotation) if member is not type(None))
    role = {Array: Role.ARRAY, float: Role.SCALAR}.get(annotation, Role.STATIC)
    convert = None
    if get_origin(annotation) is Annotated:
        annotation, note = get_args(annotation)
        role, convert = (note, None) if isinstance(note, Role) else (Role.STATIC, note)
    variadic = parameter.kind is parameter.VAR_POSITIONAL
    return Parameter(parameter.name, role, convert or _converter(annotation), default, variadic)


def _converter(annotation: Any) -> Callable[[Any], Any]:
    if get_origin(annotation) is Literal:
        return lambda value: _to_choice(get_args(annotation), value)
    if get_origin(annotation) is tuple:
        convert = _converter(get_args(annotation)[0])
        return lambda values: tuple(map(convert, _to_list(values)))
    return _CONVERTERS.get(annotation, lambda value: value)


def _to_list(values: Any) -> list[Any]:
    return np.asarray(values).ravel().tolist()


def _to_number(value: Any) -> int | float:
    numbers = [value] if isinstance(value, int | float) else _to_list(value)
    if len(numbers) != 1 or not isinstance(numbers[0], int | float):
        raise ValueError(f"expected one number, got {value!r}")
    return numbers[0]


def _to_int(value: Any) -> int:
    if not isinstance(value, int) and jax.export.is_symbolic_dim(value):
        return cast(int, value)  # a size that an export leaves open
    number = _to_number(value)
    if number % 1:
        raise ValueError(f"expected an integer, got {number}")
    return int(number)


def _to_exact(value: Any) -> int | float | np.ndarray:
    """A float, unless that would round a number that a 64-bit integer can hold."""
    number = _to_number(value)
    if float(number) == number or not -(2**63) <= number < 2**64:
        return float(number)
    return number if number < 2**63 else np.array(number, np.uint64)


def _to_text(value: Any) -> str:
    texts = np.asarray(value).ravel().tolist()
    if len(texts) != 1 or not isinstance(texts[0], str | bytes):
        raise ValueError(f"expected one string, got {value!r}")
    return texts[0] if isinstance(texts[0], str) else texts[0].decode(errors="replace")


def _to_choice(choices: tuple[str, ...], value: Any) -> str:
    """One of `choices`, given by name or, as ND4J's integer arguments do, by position."""
    choice = value if isinstance(value, str) else dict(enumerate(choices)).get(_to_int(value))
    if choice is None or choice not in choices:
        listed = ", ".join(f"{name!r} ({number})" for number, name in enumerate(choices))
        raise ValueError(f"expected one of {listed}, got {value!r}")
    return choice


_CONVERTERS: dict[Any, Callable[[Any], Any]] = {
    int: _to_int,
    bool: lambda value: bool(_to_number(value)),
    float: lambda value: value if value.__class__ is float else float(_to_number(value)),
    int | float: _to_exact,
    str: _to_text,
    DType: as_dtype,
}
