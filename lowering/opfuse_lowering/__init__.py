"""What each ND4J op means, as a `jax.numpy` function. These are the names that declare one."""

from opfuse_lowering.axes import normalize_axes, normalize_axis
from opfuse_lowering.backprop import declare_backprop
from opfuse_lowering.checks import check, measured, require
from opfuse_lowering.convention import Arguments
from opfuse_lowering.declaration import declare
from opfuse_lowering.dtypes import ANY, BOOL, FLOATS, INTS, NUMERIC
from opfuse_lowering.legacy_forms import legacy
from opfuse_lowering.parameters import Array, DType, Dynamic, Ints, Key, Number, Static
from opfuse_lowering.requirements import require_rank, require_shape
from opfuse_lowering.status import OpError, OpStatus

__all__ = [
    "ANY",
    "BOOL",
    "FLOATS",
    "INTS",
    "NUMERIC",
    "Arguments",
    "Array",
    "DType",
    "Dynamic",
    "Ints",
    "Key",
    "Number",
    "OpError",
    "OpStatus",
    "Static",
    "check",
    "declare",
    "declare_backprop",
    "legacy",
    "measured",
    "normalize_axes",
    "normalize_axis",
    "require",
    "require_rank",
    "require_shape",
]
