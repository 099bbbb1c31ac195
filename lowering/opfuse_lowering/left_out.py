"""The ND4J ops and legacy families that opfuse does not have, each with the reason."""

_REASONS = {
    "it exists only to test libnd4j itself": (
        "firas_sparse test_output_reshape test_scalar testcustom testop2i2o testreduction"
    ),
    "XLA has no string arrays": "compat_string_split split_string",
    "it is a word2vec training kernel that races on shared weights by design": "cbow skipgram",
    "it is a wire format of DL4J's parameter server": (
        "decode_bitmap decode_threshold encode_bitmap encode_threshold"
    ),
    "it prints libnd4j's own device bookkeeping": "print_affinity",
    "it has no implementation in libnd4j": "broadcastgradientargs",
    "it belongs to libnd4j's native graphs; SameDiff uses switch and merge nodes": (
        "Conditional cond While while Scope scope Return return"
    ),
    "it calls a sub-graph held in the JVM's memory, which no saved file contains": "invoke",
    "aggregates batch word2vec kernels, and ND4J itself has dropped them": "aggregate",
}

LEFT_OUT = {name: reason for reason, names in _REASONS.items() for name in names.split()}
