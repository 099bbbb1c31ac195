"""Every run of ops seen lately, as a trie, so that a repeated op costs a lookup and not a trace.

A path from the root spells a batch. Each node defines one slot, which is its depth: an input, or
one result of a call. The path fixes the type of every slot, so an edge need only name a binding
and the slots, or the Python classes, of its operands.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any

from opfuse.compiler.typed_op import TypedOp, infer
from opfuse.compiler.types import SCALAR_TYPES, ArrayType
from opfuse_lowering.binding import Binding
from opfuse_lowering.memo import MEMO_SIZE

# Compile time grows faster than a Program's length. A batch is cut at a good place after this many
# calls, or once it holds this many bytes of input, and anywhere after HARD_LIMIT times either.
MAX_CALLS = 96
MAX_INPUT_BYTES = 1 << 27
HARD_LIMIT = 3

_MAX_NODES = 100_000
_MAX_PLANS_OF_A_PATH = 16  # they differ in which values are still held


class Node:
    __slots__ = (
        "calls", "checks", "children", "edge", "full", "input_bytes", "largest_input", "op",
        "operands", "overfull", "owned", "plain", "plans", "shortcuts", "slot", "type",
    )  # fmt: skip

    def __init__(self, parent: "Node | None", type: ArrayType | None) -> None:
        self.children: dict[Any, Node] = {}
        self.edge: tuple[Node, Any] | None = None  # its parent, and its key there
        self.shortcuts: dict[Any, tuple[Node, Any]] = {}  # see shortcuts.py
        self.plans: dict[Any, Any] = {}
        self.type: Any = type
        self.op: TypedOp | None = None  # set on the first slot of a call
        self.operands: tuple[Any, ...] = ()
        self.plain = False  # a call with one result, which is the op's own
        self.owned: bool | None = None  # set on an input
        self.slot: int = parent.slot + 1 if parent else 0
        self.calls: int = parent.calls if parent else 0
        self.checks: int = parent.checks if parent else 0
        self.input_bytes: int = parent.input_bytes if parent else 0
        self.largest_input: int = parent.largest_input if parent else 0
        self.full = self.overfull = False

    def input(self, type: ArrayType, owned: bool) -> "Node":
        """The child that reads a buffer."""
        node = self.children.get((type, owned))
        if node is None:
            node = Node(self, type)
            node.owned = owned
            node.input_bytes += type.nbytes
            node.largest_input = max(node.largest_input, type.nbytes)
            self._adopt((type, owned), node)
        return node

    def call(self, key: tuple[Any, ...], path: Sequence[tuple[Any, ...]]) -> "Node":
        """A new child for `key`, a binding and its operands. `path` is the batch's entries."""
        binding: Binding = key[0]
        types = tuple(SCALAR_TYPES.get(operand) or path[operand][0].type for operand in key[1:])
        op = infer(binding, types)
        node = Node(self, op.results[0] if op.results else None)
        node.op, node.operands = op, key[1:]
        node.plain = not (op.returns_tuple or op.needs_size)
        node.calls += 1
        node.checks += len(op.checks)
        return self._adopt(key, node)

    def further_result(self, type: ArrayType) -> "Node":
        """The child for the next result of the same call."""
        return self.children.get(None) or self._adopt(None, Node(self, type))

    def keep_plan(self, key: Any, plan: Any) -> None:
        if len(self.plans) >= _MAX_PLANS_OF_A_PATH:
            self.plans.clear()
        self.plans[key] = plan
        _planned.append((self, key))
        if len(_planned) > MEMO_SIZE:
            node, oldest = _planned.popleft()
            node.plans.pop(oldest, None)
            node.prune()

    def prune(self) -> None:
        """Drop the end of this path, as far as it leads to no plan. A batch on it can go on."""
        global _size
        node = self
        while node.edge and not (node.plans or node.children):
            (parent, edge), node.edge = node.edge, None
            if parent.children.get(edge) is node:
                del parent.children[edge]
                parent.shortcuts.clear()
                _size -= 1
            node = parent

    def _adopt(self, key: Any, node: "Node") -> "Node":
        global _size
        _size += 1
        if _size > _MAX_NODES:
            ROOT.children, _size = {}, 0
        # A few arrays always fit, however large, or no op on them could fuse.
        byte_limit = max(MAX_INPUT_BYTES, 6 * node.largest_input)
        load = max(node.calls / MAX_CALLS, node.input_bytes / byte_limit)
        node.full, node.overfull = load >= 1, load >= HARD_LIMIT
        self.children[key], node.edge = node, (self, key)
        return node


_size = 0
_planned: deque[tuple[Node, Any]] = deque()
ROOT = Node(None, None)
