"""A call of each legacy form, and the declared op's call that must give the same answer."""

from dataclasses import dataclass, field

import numpy as np

import opfuse as of
from opfuse_lowering import registry
from opfuse_lowering.convention import Arguments
from opfuse_lowering.parameters import Role
from tests.records import RECORDS
from tests.support.records import Draw, is_floating

# Random ops have tests of their own, and ops that tests declare have no record.
PLACES = [
    place
    for place, form in registry.legacy_forms().items()
    if place.family != "random" and not form.base.name.startswith("user_")
]


@dataclass
class LegacyCall:
    place: registry.LegacyId
    x: np.ndarray
    y: np.ndarray | None = None
    options: dict = field(default_factory=dict)
    aligned_y: np.ndarray | None = None  # y as the declared op takes it

    def execute(self):
        family, number = self.place.family, self.place.number
        return np.asarray(of.execute_legacy(family, number, self.x, self.y, **self.options))

    def expected(self):
        """What the reference of the declared op gives."""
        record, form = record_of(self.place), registry.legacy_forms()[self.place]
        arguments = Arguments(
            [x for x in (self.x, self.y) if x is not None],
            iargs=self.options.get("dimensions", ()),
            targs=self.options["extra"],
            bargs=[self.options.get("keepdims", False), True, False],
        )
        parameters = record.op.parameters
        named = {name: p.default for name, p in parameters.items()}
        for name, value in form.decode(arguments).items():
            if name in parameters and parameters[name].role is not Role.ARRAY:
                named[name] = parameters[name].convert(value)
        for name, array in zip(parameters, (self.x, self.aligned_y), strict=False):
            if array is not None:
                named[name] = array.astype(np.float64) if is_floating(array) else array
        return record.evaluate(named)[0]


def record_of(place):
    return RECORDS[registry.legacy_forms()[place].base.name]


def legacy_calls(place, seed=0):
    """Calls in each shape of the family's convention, on values from the op's typical sample."""
    record = record_of(place)
    kind, _, variant = place.family.partition("_")
    dtype = "int32" if variant == "int" else record.dtypes[0]
    inputs = record.samples(Draw(dtype, n=3, seed=seed))[0].inputs
    x, extra = inputs[0], {"extra": record.extra}
    if kind == "transform":
        return [LegacyCall(place, x, options=extra)]
    if kind in ("scalar", "pairwise", "broadcast"):
        y = inputs[1] if len(inputs) > 1 else Draw(dtype, seed=seed + 1).positive(*x.shape)
        first, last = {"dimensions": [0], **extra}, {"dimensions": [1], **extra}
        column, row, corner = y[:, 0].copy(), y[0].copy(), np.array(y[0, 0])
        shapes = {
            "scalar": [(corner, extra, corner), (column, last, y[:, :1])],
            "pairwise": [(y, extra, y)],
            "broadcast": [(row, last, row), (column, first, y[:, :1])],
        }
        return [LegacyCall(place, x, *shape) for shape in shapes[kind]]
    y = inputs[1] if kind == "reduce3" else None
    axes = [{}, {"dimensions": [1]}, {"dimensions": [0], "keepdims": True}]
    return [LegacyCall(place, x, y, options | extra, y) for options in axes]
