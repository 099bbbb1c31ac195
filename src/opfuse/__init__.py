"""ND4J's op layer, compiled by XLA."""

from opfuse import ops
from opfuse.runtime.execution import execute, execute_legacy, execute_status, verify
from opfuse.runtime.ndarray import NDArray, array
from opfuse.runtime.queue import stats, sync
from opfuse.runtime.random_keys import seed
from opfuse.runtime.scopes import eager, unchecked
from opfuse_lowering import OpError, OpStatus, declare
from opfuse_lowering.registry import op_names

__all__ = [
    "NDArray",
    "OpError",
    "OpStatus",
    "array",
    "declare",
    "eager",
    "execute",
    "execute_legacy",
    "execute_status",
    "op_names",
    "ops",
    "seed",
    "stats",
    "sync",
    "unchecked",
    "verify",
]
