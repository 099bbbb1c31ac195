"""The report that `explain` returns."""

import html
import os
from collections.abc import Iterable, Sequence
from typing import Any

from opfuse.diagnostics.explain.dumps import write_dumps
from opfuse.diagnostics.explain.page import page
from opfuse.diagnostics.explain.records import Kernel, Kind, Op, ProgramReport, Stop, Totals
from opfuse.diagnostics.explain.table import table
from opfuse.formats.atomic import replacing


class Explanation:
    """What ran together, and why the rest did not. It prints as a table, and shows in Jupyter.

    Attributes:
        launches: The Program of each launch, in order.
        programs: Each of those once.
        folded: The ops that are in no kernel: computed while compiling, free, or merged by XLA.
    """

    def __init__(
        self, title: str, launches: Sequence[ProgramReport], nodes: Iterable[Op] = ()
    ) -> None:
        self.title, self.launches = title, list(launches)
        self.programs = list(dict.fromkeys(launches))
        compiled = {op.location for program in self.programs for op in program.ops}
        self.folded = [node for node in nodes if node.location not in compiled]
        self.folded += [op for program in self.programs for op in program.folded]

    @property
    def kernels(self) -> list[Kernel]:
        """The kernels of every launch, in order."""
        return [kernel for program in self.launches for kernel in program.kernels]

    @property
    def collectives(self) -> list[Kernel]:
        """The kernels that pass data between devices."""
        return [kernel for kernel in self.kernels if kernel.kind is Kind.COLLECTIVE]

    @property
    def stops(self) -> list[Stop]:
        """Why fusion stopped: inside each Program, and then at its end."""
        return [
            stop
            for program in self.programs
            for stop in (*(kernel.stop for kernel in program.kernels), *program.stops)
            if stop
        ]

    @property
    def program(self) -> str:
        """The text of the Programs."""
        return "\n\n".join(program.text for program in self.programs)

    @property
    def stablehlo(self) -> str:
        """What XLA was given: a module for each Program."""
        return "\n\n".join(program.compilation.stablehlo for program in self.programs)

    @property
    def hlo(self) -> str:
        """What XLA made of it: an optimised module for each Program."""
        return "\n\n".join(program.compilation.hlo for program in self.programs)

    @property
    def totals(self) -> Totals:
        runs = [program.compilation for program in self.launches]
        accessed = sum(run.bytes_accessed for run in runs)
        unfused = sum(p.compilation.unfused_bytes * p.launches for p in self.programs)
        return Totals(
            launches=len(runs),
            kernels=len(self.kernels),
            flops=sum(run.flops for run in runs),
            transcendentals=sum(run.transcendentals for run in runs),
            bytes_accessed=accessed,
            bytes_saved=max(unfused - accessed, 0),
            peak_bytes=max((run.peak_bytes for run in runs), default=0),
        )

    def to_dict(self) -> dict[str, Any]:
        """Everything, as plain data for JSON. Ops, kernels and Programs are cited by position."""
        positions = {program: position for position, program in enumerate(self.programs)}
        return {
            "title": self.title,
            "totals": self.totals._asdict(),
            "launches": [positions[program] for program in self.launches],
            "programs": list(map(_program_data, self.programs)),
            "folded": list(map(_op_data, self.folded)),
        }

    def html(self) -> str:
        """One page that needs nothing else: the op graph, grouped by kernel."""
        return page(self.title, self.totals, self.programs, self.folded)

    def save_html(self, path: str | os.PathLike[str]) -> None:
        with replacing(path) as file:
            file.write(self.html().encode())

    def dump(self, folder: str | os.PathLike[str]) -> None:
        """Fill a new or empty folder with each Program after every pass, and an `index.json`."""
        write_dumps(folder, self.programs)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 640px; border: 1px solid #8884; border-radius: 6px"
        source = html.escape(self.html())
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'

    def __repr__(self) -> str:
        return table(self.totals, self.programs, self.folded)


def _op_data(op: Op) -> dict[str, Any]:
    return {"name": op.name, "location": op.location, "source": op.source}


def _program_data(program: ProgramReport) -> dict[str, Any]:
    return {
        "launches": program.launches,
        "reused_bytes": program.compilation.reused_bytes,
        "kernels": list(map(_kernel_data, program.kernels)),
        "stops": [stop._asdict() for stop in program.stops],
        "program": program.text,
        "stablehlo": program.compilation.stablehlo,
        "hlo": program.compilation.hlo,
    }


def _kernel_data(kernel: Kernel) -> dict[str, Any]:
    calls, stop = list(map(_op_data, kernel.calls)), kernel.stop and kernel.stop._asdict()
    edges = list(map(list, kernel.edges))
    return {"ops": kernel.ops, **vars(kernel), "calls": calls, "edges": edges, "stop": stop}
