"""The bytes that one kernel reads and writes, from the shapes in its HLO."""

from collections import defaultdict

from opfuse.diagnostics.explain.hlo import Computation, Instruction, Module

_READS_PART = {"slice", "dynamic-slice", "gather"}
_UPDATE_POSITION = {"dynamic-update-slice": 1, "scatter": -1}  # these write in place


def traffic(module: Module, home: Computation, kernel: Instruction) -> tuple[int, int]:
    """A slice or a gather reads only what it gives, and an update writes only what it changes."""
    if kernel.opcode == "fusion":
        (home,) = module.called_by(kernel)
        root, users, inputs = home.root, list(home.instructions.values()), home.parameters
    else:
        root, users = kernel, [kernel]
        inputs = [home.instructions[name] for name in dict.fromkeys(kernel.operands)]
    wanted: dict[str, int] = defaultdict(int)
    for user in users:
        for position, name in enumerate(user.operands):
            if position == 0 and user.opcode in _READS_PART:
                wanted[name] += sum(user.sizes)
            elif position or user is not root or user.opcode not in _UPDATE_POSITION:
                wanted[name] += sum(home.instructions[name].sizes)
    read = sum(min(wanted[each.name], sum(each.sizes)) for each in inputs)
    if root.opcode in _UPDATE_POSITION:
        root = home.instructions[root.operands[_UPDATE_POSITION[root.opcode]]]
    return read, sum(root.sizes)
