"""The conformance cases that are expected to fail, as "op:id", each with the reason."""

GAPS = {
    "bitcast:DeclarableOpsTests18.test_bitcast_1": (
        "The expected int64 is the true bit pattern rounded to a double."
    ),
}
