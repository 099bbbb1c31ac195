"""The conformance cases that are expected to fail, as "op:id", each with the reason."""

GAPS = {
    "cholesky:DeclarableOpsTests11.Cholesky_Test_2x2x2": (
        "One expected value keeps a float32 rounding error of its own, five times the tolerance."
    ),
    "stack:DeclarableOpsTests14.Stack_19": (
        "Its input has rank 0 and no element. Here that is shape (0,), which stacks to (1, 0)."
    ),
    "bitcast:DeclarableOpsTests18.test_bitcast_1": (
        "The expected int64 is the true bit pattern rounded to a double."
    ),
}
