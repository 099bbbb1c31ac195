"""ND4J's status codes, and the error that carries one."""

from enum import IntEnum


class OpStatus(IntEnum):
    """The outcome of an op, numbered as in libnd4j."""

    OK = 0
    BAD_INPUT = 1
    BAD_SHAPE = 2
    BAD_RANK = 3
    BAD_PARAMS = 4
    BAD_OUTPUT = 5
    BAD_RNG = 6
    BAD_EPSILON = 7
    BAD_GRADIENTS = 8
    BAD_BIAS = 9
    VALIDATION = 20
    BAD_GRAPH = 30
    BAD_LENGTH = 31
    BAD_DIMENSIONS = 32
    BAD_ORDER = 33
    BAD_ARGUMENTS = 34
    DOUBLE_WRITE = 40
    DOUBLE_READ = 45
    KERNEL_FAILURE = 50
    EQ_TRUE = 100
    EQ_FALSE = 101
    MAYBE = 119


class OpError(Exception):
    """A failed op: its `status`, the `op`, the `argument` at fault and the `cause`.

    An op's body need not know its own name or its caller: `op` and `location` are filled in as the
    error travels outward.
    """

    def __init__(
        self,
        cause: str,
        argument: str | None = None,
        status: OpStatus = OpStatus.VALIDATION,
        op: str | None = None,
        location: str | None = None,
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.argument = argument
        self.status = status
        self.op = op
        self.location = location

    def __str__(self) -> str:
        message = ": ".join(part for part in (self.op, self.argument, self.cause) if part)
        place = f" at {self.location}" if self.location else ""
        return f"{message} [{self.status.name}]{place}"
