"""ND4J's op layer, compiled by XLA."""

from opfuse import conditions, listeners, ops, testing, training
from opfuse.api.export import export
from opfuse.api.graph import Graph, load
from opfuse.diagnostics.explain.capture import explain
from opfuse.diagnostics.explain.report import Explanation
from opfuse.diagnostics.graph_validation import validate_graph
from opfuse.diagnostics.op_validation import validate_op
from opfuse.diagnostics.profiler import profile
from opfuse.diagnostics.validation import ValidationError
from opfuse.formats.array_files import read_array, write_array
from opfuse.formats.errors import FormatError
from opfuse.graph.building.values import GraphValue
from opfuse.graph.training.config import TrainingConfig
from opfuse.runtime.execution import execute, execute_legacy, execute_status, verify
from opfuse.runtime.jit import jit
from opfuse.runtime.listener import Listener, ListenerResponse, Operation
from opfuse.runtime.meta_ops import (
    InvertedPredicateMetaOp,
    MetaOp,
    PostulateMetaOp,
    PredicateMetaOp,
    ReduceMetaOp,
    step,
)
from opfuse.runtime.ndarray import NDArray, array
from opfuse.runtime.numpy_dialect.creation import (
    arange,
    asarray,
    empty,
    empty_like,
    eye,
    from_dlpack,
    full,
    full_like,
    identity,
    linspace,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from opfuse.runtime.panic import PanicError, check_for_any, check_for_inf, check_for_nan
from opfuse.runtime.queue import stats, sync
from opfuse.runtime.random_keys import seed
from opfuse.runtime.recompiles import RecompileWarning
from opfuse.runtime.scopes import default_device, eager, listen, panic, precision, unchecked
from opfuse_lowering import OpError, OpStatus, declare
from opfuse_lowering.registry import op_names

__all__ = [
    "Explanation",
    "FormatError",
    "Graph",
    "GraphValue",
    "InvertedPredicateMetaOp",
    "Listener",
    "ListenerResponse",
    "MetaOp",
    "NDArray",
    "OpError",
    "OpStatus",
    "Operation",
    "PanicError",
    "PostulateMetaOp",
    "PredicateMetaOp",
    "RecompileWarning",
    "ReduceMetaOp",
    "TrainingConfig",
    "ValidationError",
    "arange",
    "array",
    "asarray",
    "check_for_any",
    "check_for_inf",
    "check_for_nan",
    "conditions",
    "declare",
    "default_device",
    "eager",
    "empty",
    "empty_like",
    "execute",
    "execute_legacy",
    "execute_status",
    "explain",
    "export",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "identity",
    "jit",
    "linspace",
    "listen",
    "listeners",
    "load",
    "ones",
    "ones_like",
    "op_names",
    "ops",
    "panic",
    "precision",
    "profile",
    "read_array",
    "seed",
    "stats",
    "step",
    "sync",
    "testing",
    "training",
    "unchecked",
    "validate_graph",
    "validate_op",
    "verify",
    "write_array",
    "zeros",
    "zeros_like",
]
