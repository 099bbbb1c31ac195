"""An op: one pure function, with what the rest of the system needs to know about it."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from opfuse_lowering.convention import Arguments, Convention
from opfuse_lowering.dtypes import ANY, DTypes
from opfuse_lowering.parameters import Parameter, Role
from opfuse_lowering.status import OpError


@dataclass(frozen=True, eq=False, repr=False)
class Op:
    """See `declare` for the meaning of each trait."""

    name: str
    body: Callable[[Mapping[str, Any]], Any]  # takes every parameter, by name
    signature: inspect.Signature
    parameters: Mapping[str, Parameter]
    convention: Convention
    doc: str = ""
    synonyms: tuple[str, ...] = ()
    declarable: bool = True
    dtypes: DTypes | Mapping[str, DTypes] = ANY
    widen: bool = False
    in_place: int = 0
    writes_input: bool = False
    elementwise: bool = False
    own_promotion: bool = False  # the body gets its operands as they are, Python scalars too
    updates: bool = False
    stencil: bool = False  # it updates a slice, often with arithmetic on other slices of the array
    channel_axis: tuple[str, Any, Any] | None = None
    convolves: bool = False
    shape_only: bool = False
    accepts_nonfinite: bool = False
    partial: bool = False  # it indexes, so panic checks only the elements that it gives or changes
    # For control flow: its results, given a function that runs one Program, then its arguments.
    on_host: Callable[..., Any] | None = None
    constant_scalars: Mapping[str, Callable[[float], bool]] = field(default_factory=dict)
    run_time: Mapping[str, Callable[[Mapping[str, Any]], bool]] = field(default_factory=dict)
    forward: "Op | None" = None  # the op that this one is the gradient of
    varied: tuple[str, ...] = ()  # the parameters that it is the gradient by
    # For the ops that differentiation makes: where the residuals start, which nothing inspects.
    own_operands: int | None = None
    own_results: int | None = None
    derivation: Any = None  # the typed op, operands and results that this is the gradient for
    saves: Any = None  # the binding that this op runs, giving its residuals too
    base: "Op | None" = None  # the op that this one is a legacy form of

    def allowed_dtypes(self, parameter: str) -> DTypes:
        return self.dtypes.get(parameter, ANY) if isinstance(self.dtypes, Mapping) else self.dtypes

    def role_in(self, parameter: str, named: Mapping[str, Any]) -> Role:
        """How an array given for `parameter` travels in this call: STATIC needs its value."""
        if parameter in self.run_time and self.run_time[parameter](named):
            return Role.ARRAY
        return self.parameters[parameter].role

    @property
    def reduces(self) -> bool:
        """Whether the op is a reduction along axes."""
        return {"axis", "keepdims"} <= self.parameters.keys()

    def decode(self, arguments: Arguments) -> dict[str, Any]:
        """The named values of a call made in ND4J's convention."""
        try:
            return self.convention.decode(arguments)
        except OpError as error:
            error.op = self.name
            raise

    def __repr__(self) -> str:
        return f"<op {self.name}>"
