"""From an optimised HLO module to its kernels, each with the ops that it holds."""

from collections.abc import Iterable, Mapping, Sequence

from opfuse.compiler.inspection import Compilation
from opfuse.compiler.op_scopes import Scope
from opfuse.diagnostics.explain.hlo import Computation, Instruction, Module
from opfuse.diagnostics.explain.owners import find_owners
from opfuse.diagnostics.explain.records import COLLECTIVES, Kernel, Kind, Op, Stop
from opfuse.diagnostics.explain.traffic import traffic

_LEAVES = {"parameter", "constant"}
_NO_WORK = _LEAVES | {"tuple", "get-tuple-element", "bitcast", "after-all", "add-dependency"}
_NO_WORK |= {"opt-barrier", "domain", "async-update"}
_CONTROL = {"while", "conditional"}
_KINDS = {  # the first that a kernel has an instruction of
    Kind.CONTROL: _CONTROL,
    Kind.LIBRARY: {"custom-call", "dot", "convolution", "cholesky", "triangular-solve", "fft"},
    Kind.COLLECTIVE: {name + phase for name in COLLECTIVES for phase in ("", "-start")},
    Kind.SORT: {"sort", "topk"},
    Kind.REDUCTION: {"reduce", "reduce-window", "select-and-scatter"},
}

# The kernels that a value comes from; a tuple has an entry for each element.
_Origin = frozenset[int] | tuple["_Origin", ...]


def find_kernels(compilation: Compilation, ops: Mapping[Scope, Op]) -> list[Kernel]:
    """The kernels in the order of XLA's schedule. `ops` is in the order of the calls."""
    module = Module(compilation.hlo)
    owners = find_owners(module, compilation.primitives)
    finder = _Finder(module, list(ops.values()), {name: ops[op] for name, op in owners.items()})
    if module.entry:
        finder.walk(module.entry, None, None)
    _explain_stops(finder.kernels)
    return finder.kernels


class _Finder:
    def __init__(self, module: Module, ops: Sequence[Op], owners: Mapping[str, Op]) -> None:
        self._module, self._owners = module, owners
        self._order = {op: position for position, op in enumerate(ops)}
        self.kernels: list[Kernel] = []

    def walk(
        self, home: Computation, arguments: Sequence[_Origin] | None, inside: int | None
    ) -> _Origin:
        """Add the computation's kernels. Returns where its result comes from."""
        origins: dict[str, _Origin] = {}
        for name, instruction in home.instructions.items():
            opcode, given = instruction.opcode, [origins[each] for each in instruction.operands]
            if opcode == "parameter" and arguments:
                origins[name] = arguments[int(instruction.arguments)]
            elif opcode == "tuple":
                origins[name] = tuple(given)
            elif opcode == "get-tuple-element" and isinstance(given[0], tuple):
                origins[name] = given[0][int(instruction.attribute(r"index=(\d+)") or 0)]
            elif opcode in _NO_WORK or opcode.endswith("-done"):
                origins[name] = _merged(given)
            elif opcode == "call" and not instruction.attribute(r"(xla_cpu_small_call)"):
                origins[name] = self.walk(self._module.called_by(instruction)[0], given, inside)
            else:
                origins[name] = self._add(home, instruction, _merged(given), inside)
        return origins[home.root.name]

    def _add(
        self, home: Computation, kernel: Instruction, sources: frozenset[int], inside: int | None
    ) -> _Origin:
        module, position = self._module, len(self.kernels)
        is_control = kernel.opcode in _CONTROL
        bodies = [] if is_control else list(module.within(kernel))
        contents = [each for body in bodies for each in _working(body)]
        if kernel.opcode != "fusion":
            contents.insert(0, kernel)
        found = set(filter(None, map(self._op, contents))) or filter(None, [self._op(kernel)])
        calls = sorted(found, key=self._order.__getitem__)
        opcodes = [each.opcode.removesuffix("-start") for each in contents]
        opcodes = [opcode for opcode in dict.fromkeys(opcodes) if opcode not in _NO_WORK] or [
            "copy"
        ]
        read, written = (0, 0) if is_control else traffic(module, home, kernel)
        self.kernels.append(
            Kernel(
                kernel.name,
                _kind(opcodes),
                _library(kernel),
                calls,
                read,
                written,
                opcodes,
                hlo="\n\n".join([kernel.text.strip(), *dict.fromkeys(b.text for b in bodies)]),
                edges=self._edges(bodies, calls),
                sources=sorted(sources),
                inside=inside,
            )
        )
        itself = frozenset([position])
        if not is_control:
            return itself
        return (
            _merged([self.walk(b, [itself], position) for b in module.called_by(kernel)]) or itself
        )

    def _op(self, instruction: Instruction) -> Op | None:
        """An instruction that only relabels memory does not put its op in a kernel."""
        return None if instruction.opcode in _NO_WORK else self._owners.get(instruction.name)

    def _edges(self, bodies: Iterable[Computation], calls: Sequence[Op]) -> list[tuple[int, int]]:
        positions = {call: position for position, call in enumerate(calls)}
        edges: set[tuple[int, int]] = set()
        for body in bodies:
            makers: dict[str, set[int]] = {}
            for instruction in _working(body):
                given = {n for name in instruction.operands for n in makers.get(name, ())}
                op = self._op(instruction)
                makers[instruction.name] = {positions[op]} if op else given
                edges.update((n, positions[op]) for n in given if op and n != positions[op])
        return sorted(edges)


def _working(body: Computation) -> list[Instruction]:
    """Without inputs and constants, which XLA shares between ops under the name of any one."""
    constants = {name for name, each in body.instructions.items() if each.opcode == "constant"}
    return [
        each
        for each in body.instructions.values()
        if each.opcode not in _LEAVES
        and (each.opcode != "broadcast" or each is body.root or each.operands[0] not in constants)
    ]


def _merged(origins: Iterable[_Origin]) -> frozenset[int]:
    return frozenset().union(*(_merged(o) if isinstance(o, tuple) else o for o in origins))


def _kind(opcodes: Sequence[str]) -> Kind:
    plain = Kind.COPY if opcodes == ["copy"] else Kind.LOOP
    return next((kind for kind, marks in _KINDS.items() if marks.intersection(opcodes)), plain)


def _library(kernel: Instruction) -> str | None:
    target = kernel.attribute(r'custom_call_target="([^"]*)"')
    return target or kernel.attribute(r'"kind":\s*"__([^"]*)"')


def _explain_stops(kernels: Sequence[Kernel]) -> None:
    readers: dict[int, list[Kernel]] = {}
    for kernel in kernels:
        for source in kernel.sources:
            readers.setdefault(source, []).append(kernel)
    for position, following in readers.items():
        if kernels[position].kind is not Kind.CONTROL:
            kernels[position].stop = _stop(kernels[position], following)


def _stop(kernel: Kernel, readers: Sequence[Kernel]) -> Stop:
    if kernel.kind is Kind.LIBRARY:
        return Stop(Kind.LIBRARY.value, "it writes its result to memory")
    for reader in readers:
        if reader.kind is Kind.LIBRARY:
            return Stop(Kind.LIBRARY.value, f"{reader.title} takes this result from memory")
        if reader.kind is Kind.CONTROL or reader.inside != kernel.inside:
            return Stop(Kind.CONTROL.value, "this result enters or leaves a branch or a loop")
    return Stop("XLA's choice")
