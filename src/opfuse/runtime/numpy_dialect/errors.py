"""Errors that are an `OpError` and also what NumPy raises, so code written for either works."""

import re
from typing import Any

from opfuse.runtime import sites
from opfuse_lowering.status import OpError, OpStatus


class OpValueError(OpError, ValueError):
    status = OpStatus.BAD_SHAPE


class OpTypeError(OpError, TypeError):
    status = OpStatus.BAD_ARGUMENTS


class OpIndexError(OpError, IndexError):
    status = OpStatus.VALIDATION


class OpAxisError(OpValueError, IndexError):
    status = OpStatus.BAD_DIMENSIONS


class OpOverflowError(OpError, OverflowError):
    status = OpStatus.BAD_ARGUMENTS


def refusal(kind: Any, op: str, cause: object) -> OpError:
    """An error at the user's call."""
    return kind(str(cause).partition("\n")[0], None, kind.status, op, sites.here())


def translated(error: Exception, op: str) -> OpError:
    """What NumPy or JAX raised, as the matching error of ours."""
    if isinstance(error, ValueError) and isinstance(error, IndexError):
        return refusal(OpAxisError, op, error)
    kinds = {IndexError: OpIndexError, OverflowError: OpOverflowError, TypeError: OpTypeError}
    # JAX calls a mismatch of shapes a TypeError, and NumPy a ValueError.
    if isinstance(error, TypeError) and re.search("shape|dimension", str(error)):
        return refusal(OpValueError, op, error)
    matching = (ours for theirs, ours in kinds.items() if isinstance(error, theirs))
    return refusal(next(matching, OpValueError), op, error)
