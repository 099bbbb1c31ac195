"""The files that are made from the registry and the test records. `make docs` rewrites them."""

import inspect
import keyword
import textwrap
from itertools import groupby
from pathlib import Path

import tests.records  # noqa: F401  (the records hold the differences)
from opfuse_lowering import registry
from opfuse_lowering.description import nd4j_facts, public_signature
from opfuse_lowering.left_out import LEFT_OUT
from tests.support.differences import DIFFERENCES

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "Made by `make docs`; do not edit."


def row(*cells):
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"


def table(header, rows):
    return [row(*header), "|---" * len(header) + "|", *(row(*cells) for cells in rows), ""]


def bare(op):
    parameters = public_signature(op).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def built_in(name):
    return not name.startswith("user_")


def op_reference():
    def cells(op):
        facts = "<br>".join(f"{key}: `{text}`" for key, text in nd4j_facts(op).items())
        call = str(bare(op)).replace(", *, out=None", "").replace(", out=None", "")
        return f"`{op.name}{call}`", op.doc, facts

    ops = sorted(
        (op for op in registry.all_ops() if built_in(op.name)), key=lambda op: op.name.lower()
    )
    left_out = [
        (", ".join(f"`{name}`" for name in names), reason.capitalize()[0] + reason[1:])
        for reason, names in groupby(LEFT_OUT, LEFT_OUT.get)
    ]
    return [
        f"<!-- {NOTICE} -->\n# Op reference\n",
        "Every op also takes `out=`. `opfuse ops NAME` and `help(of.ops.NAME)` show a parameter's",
        "choices. [Declaring an op](declaring-ops.md) explains the layouts of ND4J's lists.\n",
        *table(("Op", "What it gives", "In ND4J"), map(cells, ops)),
        "## Left out\n",
        *table(("Names", "Why"), left_out),
    ]


def differences():
    return [
        f"<!-- {NOTICE} -->\n# Ops that differ from ND4J\n",
        "`make test-nd4j` runs every op through opfuse and through ND4J 1.0.0-M2.1. These are",
        "the calls on which they deliberately disagree. [Coming from ND4J](nd4j.md) has the",
        "differences that concern all ops.\n",
        *table(("Subject", "ND4J", "opfuse"), sorted({each[:3] for each in DIFFERENCES})),
    ]


def ops_stub():
    lines = [f"# For editors' completion. {NOTICE}", "# fmt: off", "# mypy: allow-untyped-defs"]
    lines.append("from math import inf\n")
    for name in filter(built_in, registry.op_names()):
        if name.isidentifier() and not keyword.iskeyword(name):
            definition = f"def {name}{bare(registry.find(name))}:..."
            lines += textwrap.wrap(
                definition, 100, subsequent_indent=" " * 4, break_on_hyphens=False
            )
    return [*lines, "def __getattr__(name):...\n"]


GENERATED = {
    "docs/op-reference.md": op_reference,
    "docs/differences.md": differences,
    "src/opfuse/ops.pyi": ops_stub,
}

if __name__ == "__main__":
    for path, lines in GENERATED.items():
        (ROOT / path).write_text("\n".join(lines()), encoding="utf-8")
