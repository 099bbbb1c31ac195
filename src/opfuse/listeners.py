"""The stock listeners, and the types that any listener's callbacks are given."""

from opfuse.diagnostics.array_saving import ArraySavingListener
from opfuse.diagnostics.chrome_trace import ProfilingListener
from opfuse.diagnostics.exec_debugging import ExecDebuggingListener, PrintMode
from opfuse.diagnostics.non_inplace import NonInplaceValidationListener
from opfuse.diagnostics.op_benchmark import BenchmarkMode, OpBenchmarkListener
from opfuse.runtime.listener import At, OpCall, OpContext

__all__ = [
    "ArraySavingListener",
    "At",
    "BenchmarkMode",
    "ExecDebuggingListener",
    "NonInplaceValidationListener",
    "OpBenchmarkListener",
    "OpCall",
    "OpContext",
    "PrintMode",
    "ProfilingListener",
]
