"""A report as one HTML page. Names travel as JSON, and the script sets them only as text."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from string import Template
from typing import Any

from opfuse.diagnostics.explain.layout import lay_out
from opfuse.diagnostics.explain.records import Kernel, Op, ProgramReport, Totals, in_units, short
from opfuse.diagnostics.explain.table import NOTHING_RAN, clipped, figures, heading
from opfuse.diagnostics.text import printable

_MAX_DRAWN_OPS = 16  # a larger kernel shows how many it has of each op
_MAX_TALLIES = 6
_LABEL_LENGTH = 30

# In pixels. The style sheet's fonts must fit these.
_CHARACTER_WIDTH = 7.3
_CHIP_HEIGHT, _CHIP_PADDING = 24, 20
_CARD_WIDTH, _CARD_HEADER, _CARD_PADDING = 210, 46, 12
_OP_GAP, _KERNEL_GAP = 14, 32


def page(
    title: str, totals: Totals, programs: Sequence[ProgramReport], folded: Sequence[Op]
) -> str:
    data = {
        "title": printable(title),
        "figures": figures(totals),
        "programs": [_program(n, program) for n, program in enumerate(programs, 1)],
        "folded": list(map(_call, folded)),
        "note": "" if programs else NOTHING_RAN,
    }
    frame, style, script = (
        files(__package__).joinpath(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    )
    return Template(frame).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _program(number: int, program: ProgramReport) -> dict[str, Any]:
    kernels = list(map(_kernel, program.kernels))
    edges = [(s, n) for n, kernel in enumerate(program.kernels) for s in kernel.sources]
    layout = lay_out([kernel["size"] for kernel in kernels], edges, _KERNEL_GAP)
    return {
        "heading": heading(number, program),
        "kernels": kernels,
        "layout": layout._asdict(),
        "stops": [printable(str(stop)) for stop in program.stops],
        "text": program.text,
    }


def _kernel(kernel: Kernel) -> dict[str, Any]:
    labels, edges = _chips(kernel)
    sizes = [(len(label) * _CHARACTER_WIDTH + _CHIP_PADDING, _CHIP_HEIGHT) for label in labels]
    layout = lay_out(sizes, edges, _OP_GAP)
    width = max(layout.width + 2 * _CARD_PADDING, _CARD_WIDTH)
    is_drawn = 0 < len(kernel.calls) <= _MAX_DRAWN_OPS
    return {
        "name": kernel.name,
        "kind": kernel.kind,
        "library": kernel.library,
        "title": clipped(kernel.title, 2 * _LABEL_LENGTH),
        "reads": in_units(kernel.bytes_read),
        "writes": in_units(kernel.bytes_written),
        "calls": list(map(_call, kernel.calls)),
        "sources": kernel.sources,
        "inside": kernel.inside,
        "stop": kernel.stop and printable(str(kernel.stop)),
        "hlo": kernel.hlo,
        "size": (width, _CARD_HEADER + layout.height + _CARD_PADDING),
        "origin": ((width - layout.width) / 2, _CARD_HEADER),
        "chips": list(zip(labels, sizes, strict=True)),
        "isDrawn": is_drawn,
        "layout": layout._asdict(),
    }


def _chips(kernel: Kernel) -> tuple[list[str], list[tuple[int, int]]]:
    """The boxes inside a kernel, and the arrows between them. A summary is a plain column."""
    labels, edges = kernel.ops, kernel.edges
    if not 0 < len(labels) <= _MAX_DRAWN_OPS:
        common = Counter(labels).most_common(_MAX_TALLIES)
        others = len(labels) - sum(count for _, count in common)
        labels = [f"{count} \N{MULTIPLICATION SIGN} {name}" for name, count in common]
        labels += [f"{others} others"] if others else []
        labels = labels or [", ".join(kernel.opcodes)]
        edges = [(n, n + 1) for n in range(len(labels) - 1)]
    return [clipped(label, _LABEL_LENGTH) for label in labels], edges


def _call(op: Op) -> dict[str, str]:
    texts = op.name, short(op.location), op.location or "", op.source or ""
    return dict(zip(("name", "place", "location", "source"), map(printable, texts), strict=True))
