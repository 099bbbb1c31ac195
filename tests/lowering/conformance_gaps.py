"""The conformance cases that are expected to fail, as "op:id", each with the reason."""

GAPS = {}
