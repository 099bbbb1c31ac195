"""Real ND4J, run in a child JVM, as the oracle for answers and the peer for speed."""
