"""Why a Program ends where it does, as profilers are told. Details may follow, after a colon."""

READ = "a value was needed"
SHAPE = "a shape depends on data"
FULL = "the queue was full"
HANDED_OUT = "a JAX array was needed"
ARGUMENT = "of.jit or a meta-op needed its argument"
TOO_LONG = "the graph is too long for one Program"
ON_HOST = "a step runs on the host"
