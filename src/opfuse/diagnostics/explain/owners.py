"""Which op each HLO instruction is part of.

Most carry their op's scope. But where XLA rewrites a product, a convolution, a reduction or a scan,
the name goes to the last new instruction, or is lost. Those are found from what reads them.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from opfuse.compiler.op_scopes import Scope
from opfuse.diagnostics.explain.hlo import Instruction, Module

_PRODUCT = "dot_general", "conv_general_dilated"
_REDUCTION = "reduce_", "argm"
_SCAN = "cum", "reduce_window"


def find_owners(module: Module, primitives: Mapping[Scope, Collection[str]]) -> dict[str, Scope]:
    """The op of each instruction that has one. `primitives` has JAX's for each op, in order."""
    instructions = list(module.flattened(module.entry)) if module.entry else []
    owners = {i.name: scope for i in instructions if (scope := i.scope) in primitives and scope}
    claimed = {(owners[i.name], _family(i)) for i in instructions if i.name in owners}
    readers, order = _readers(module), {op: position for position, op in enumerate(primitives)}
    able_by_family: dict[tuple[str, ...], dict[Scope, None]] = {
        family: {op: None for op in order if any(p.startswith(family) for p in primitives[op])}
        for family in (_PRODUCT, _REDUCTION, _SCAN)
    }
    for lost in reversed([i for i in instructions if _family(i) and not i.is_named]):
        family = _family(lost)
        able = able_by_family[family]
        passed, reached = _downstream(lost, readers, owners)
        following = [owners[i.name] for i in reached if i.name in owners]
        # A product that reads this one is another op's, not the rest of the same rewrite.
        heirs = [owners.get(i.name) for i in reached if _family(i) is not _PRODUCT]
        limit = min((order[op] for op in following), default=len(order))
        unplaced = [op for op in able if order[op] < limit and (op, family) not in claimed]
        if owner := next((op for op in (*heirs, *unplaced[-1:], *following) if op in able), None):
            owners.update(dict.fromkeys(passed, owner))
            claimed.add((owner, family))
    return owners


def _family(instruction: Instruction) -> tuple[str, ...]:
    """How the names begin of the primitives that the instruction can have come from."""
    if instruction.opcode == "reduce-window" and not instruction.attribute("(stride)="):
        return _SCAN
    if instruction.opcode in ("reduce", "reduce-window"):
        return _REDUCTION
    return _PRODUCT if instruction.opcode in ("dot", "convolution") else ()


def _readers(module: Module) -> dict[str, list[Instruction]]:
    """By name, what reads each instruction, seen through the walls of fusions."""
    readers: dict[str, list[Instruction]] = defaultdict(list)
    for body in module.computations:
        for instruction in body.instructions.values():
            entries = dict.fromkeys(range(len(instruction.operands)), instruction)
            if instruction.opcode == "fusion":
                (fused,) = module.called_by(instruction)
                entries = {int(i.arguments): i for i in fused.parameters}
                readers[fused.root.name].append(instruction)
            for position, operand in enumerate(instruction.operands):
                readers[operand].append(entries[position])
    return readers


def _downstream(
    start: Instruction, readers: Mapping[str, list[Instruction]], owners: Collection[str]
) -> tuple[set[str], list[Instruction]]:
    """The nameless instructions from `start` on, and the first ones after those."""
    passed, reached, stack = {start.name}, [], [start]
    while stack:
        for reader in readers.get(stack.pop().name, ()):
            if reader.opcode != "fusion" and (reader.is_named or reader.name in owners):
                reached.append(reader)
            elif reader.name not in passed:
                passed.add(reader.name)
                stack.append(reader)
    return passed, reached
