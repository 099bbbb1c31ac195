"""The predicates that decide branches and loops."""

from typing import Any

from opfuse_lowering.checks import require
from opfuse_lowering.status import OpStatus


def truth(predicate: Any) -> Any:
    """The one element of a traced or NumPy array, as a scalar bool."""
    cause = f"expected one element, got shape {predicate.shape}"
    require(predicate.size == 1, "predicate", cause, OpStatus.BAD_LENGTH)
    return predicate.reshape(()).astype(bool)
