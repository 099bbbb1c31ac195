"""The predicates that decide branches and loops."""

from typing import Any

from opfuse_lowering.requirements import only_element
from opfuse_lowering.status import OpStatus


def truth(predicate: Any) -> Any:
    """The one element of a traced or NumPy array, as a scalar bool."""
    return only_element(predicate, "predicate", OpStatus.BAD_LENGTH).astype(bool)
