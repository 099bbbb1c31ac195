"""How a batch of queued ops runs: its Program, and where each buffer comes from and goes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from opfuse.compiler import buffers
from opfuse.compiler.donation import MIN_SPARE_BYTES, donate
from opfuse.compiler.executable import is_compiled
from opfuse.compiler.parts import needs_parts
from opfuse.compiler.program import Program, ProgramBuilder
from opfuse.compiler.types import SCALAR_TYPES
from opfuse.runtime.launch import launch, launch_in_parts, launch_stepwise
from opfuse.runtime.modes import Modes
from opfuse.runtime.outcome import Locate, Outcome
from opfuse.runtime.trie import Node

# Writing this many bytes of temporaries takes as long as a small compile.
_BYTES_WORTH_A_COMPILE = 1 << 25


class Plan:
    """The plan for the path `nodes`, given which slots' values are still held.

    A plan that is known to be `reused` is fused from its first run. One that is `inspected`, by
    panic or a listener, runs the ops whose results were dropped too, and donates no input.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        live: Sequence[bool],
        reused: bool = False,
        inspected: bool = False,
    ) -> None:
        builder, numbers, slot_of_call = ProgramBuilder(), {}, {}
        inputs = [node for node in nodes if node.owned is not None]
        for node in inputs:
            numbers[node.slot] = builder.input(node.type)
        for node in nodes:
            if node.op:
                operands = [
                    builder.input(SCALAR_TYPES[operand])
                    if operand in SCALAR_TYPES
                    else numbers[operand]
                    for operand in node.operands
                ]
                call = builder.add(node.op, operands)
                numbers.update(enumerate(call.outputs, node.slot))
                slot_of_call[id(call)] = node.slot
        results = [n.slot for n in nodes if live[n.slot] and n.owned is None]
        self._plain = builder.finish([numbers[slot] for slot in results], prune=not inspected)
        self._inputs = [node.slot for node in inputs]
        self._dead = [i for i, node in enumerate(inputs) if node.owned and not live[node.slot]]
        donation = donate(self._plain, () if inspected else self._dead)
        self._is_inspected = inspected

        self.program: Program = donation.program
        self.call_slots = [slot_of_call[id(call)] for call in self.program.calls]
        self.scalar_slots = [n.slot for n in nodes if any(o in SCALAR_TYPES for o in n.operands)]
        # The slot that each array comes from, or else the type of its spare buffer.
        self.sources = [self._inputs[s] if isinstance(s, int) else s for s in donation.arrays]
        self.output_slots = [results[position] for position in donation.outputs]
        self.large_slots = [s for s in results if nodes[s].type.nbytes >= MIN_SPARE_BYTES]
        self.placed_slots = [slot for slot in results if nodes[slot].type.place]
        self._launch = launch_in_parts if needs_parts(self.program) else launch
        donated = donation.arrays[: self.program.donated]
        self.recycled = [
            inputs[i]
            for i in self._dead
            if i not in donated and inputs[i].type.nbytes >= MIN_SPARE_BYTES
        ]
        written = sum(type.nbytes for call in self.program.calls for type in call.op.results)
        self._fused = (
            reused
            or inspected
            or len(self.program.calls) == 1
            or written >= _BYTES_WORTH_A_COMPILE
            or is_compiled(self.program)
        )

    def run(
        self, payloads: Sequence[Any], scalars: Sequence[float], modes: Modes, locate: Locate
    ) -> Outcome:
        """Launch, given the buffer at each input slot. The outputs are those of `output_slots`."""
        if not self._fused and not modes.eager and not (modes.hooks and modes.hooks.is_warm):
            # Code that runs only once should not pay for a compile of its own.
            self._fused = True
            return self._run_stepwise(payloads, scalars, modes, locate, self._dead)
        arrays = [
            payloads[source] if source.__class__ is int else buffers.spare(source)  # type: ignore
            for source in self.sources
        ]
        try:
            return self._launch(self.program, arrays, scalars, modes, locate)
        except Exception as error:
            if not self._is_inspected or any(
                buffers.is_donated(payloads[slot]) for slot in self._inputs
            ):
                raise
            # A panic or a listener's error leaves the arrays as they would be without it.
            outcome = self._run_stepwise(payloads, scalars, Modes(), locate, ())
            return outcome._replace(errors=[error, *outcome.errors])

    def recycle(self, payloads: Sequence[Any]) -> None:
        """Give the dead inputs to the pool, once no interrupt can make a run need them again."""
        for node in self.recycled:
            buffers.recycle(node.type, payloads[node.slot])

    def _run_stepwise(
        self,
        payloads: Sequence[Any],
        scalars: Sequence[float],
        modes: Modes,
        locate: Locate,
        dead: Sequence[int],
    ) -> Outcome:
        program = replace(self._plain, outputs=self.program.outputs)
        arrays = [payloads[slot] for slot in self._inputs]
        return launch_stepwise(program, arrays, scalars, modes, locate, dead)
