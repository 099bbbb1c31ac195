"""A report as text for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from opfuse.diagnostics.explain.records import Op, ProgramReport, Totals, in_units, short
from opfuse.diagnostics.text import printable

NOTHING_RAN = "opfuse launched nothing. For code under jax.jit, explain the jitted function itself."

_OPS_WIDTH = 44
_PLACES_WIDTH = 36
_MAX_FOLDED = 12


def table(totals: Totals, programs: Sequence[ProgramReport], folded: Sequence[Op]) -> str:
    lines = [
        line
        for number, program in enumerate(programs, 1)
        for line in (heading(number, program), *_rows(program), "")
    ] or [NOTHING_RAN]
    if folded:
        listed = [f"{op.name} ({short(op.location)})" for op in folded[:_MAX_FOLDED]]
        more = f" and {len(folded) - len(listed)} more" if len(folded) > len(listed) else ""
        lines.append(f"Folded away: {', '.join(listed)}{more}")
    lines.append(", ".join(f"{value} {label}" for value, label in figures(totals)))
    return "\n".join(map(printable, lines))


def figures(totals: Totals) -> list[tuple[str, str]]:
    """The totals, each as a value and what it counts."""
    return [
        (f"{totals.launches:,}", "launch" if totals.launches == 1 else "launches"),
        (f"{totals.kernels:,}", "kernel" if totals.kernels == 1 else "kernels"),
        (f"{totals.flops:,}", "flops"),
        (in_units(totals.bytes_accessed), "moved"),
        (in_units(totals.bytes_saved), "saved"),
        (in_units(totals.peak_bytes), "at peak"),
    ]


def heading(number: int, program: ProgramReport) -> str:
    facts = [f"{len(program.ops):,} op{'s' * (len(program.ops) != 1)}"]
    if program.launches > 1:
        facts.append(f"launched {program.launches:,} times")
    if program.compilation.reused_bytes:
        facts.append(f"{in_units(program.compilation.reused_bytes)} donated")
    return f"Program {number}: {', '.join(facts)}"


def _rows(program: ProgramReport) -> Iterator[str]:
    rows = [["#", "kind", "reads", "writes", "ops", "where", "stopped by"]]
    depths: list[int] = []
    for number, kernel in enumerate(program.kernels, 1):
        depths.append(0 if kernel.inside is None else depths[kernel.inside] + 1)
        rows.append(
            [
                str(number),
                "  " * depths[-1] + kernel.kind,
                in_units(kernel.bytes_read),
                in_units(kernel.bytes_written),
                clipped(kernel.title, _OPS_WIDTH),
                clipped(places(kernel.calls), _PLACES_WIDTH),
                kernel.stop.cause if kernel.stop else "",
            ]
        )
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    for row in zip(*columns, strict=True):
        cells = zip(row, "><>><<<", widths, strict=False)
        yield "  " + "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()
    for stop in program.stops:
        yield f"  Fusion stopped: {stop}"


def places(calls: Iterable[Op]) -> str:
    """The calls' lines or nodes, with each file named once: `model.py:7,8,12`."""
    groups: dict[str, dict[str, None]] = {}
    for call in calls:
        place = short(call.location)
        name, _, line = (place, "", "") if call.source is None else place.rpartition(":")
        groups.setdefault(name, {})[line] = None
    return ", ".join(
        name if "" in lines else f"{name}:{','.join(lines)}"
        for name, lines in groups.items()
        if name
    )


def clipped(text: str, width: int) -> str:
    text = printable(text)
    return text if len(text) <= width else text[: width - 3] + "..."
