"""List the ops, or describe one."""

import argparse
import inspect

from opfuse_lowering import registry
from opfuse_lowering.convention import LISTS
from opfuse_lowering.op import Op
from opfuse_lowering.parameters import REQUIRED


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="an op's name or synonym")


def run(arguments: argparse.Namespace) -> None:
    if arguments.name is not None:
        _describe(registry.find(arguments.name))
        return
    names = registry.op_names()
    width = max(map(len, names))
    for name in names:
        op = registry.find(name)
        summary = op.doc.partition("\n")[0] if name == op.name else f"See {op.name}."
        print(f"{name:{width}}  {summary}")


def _describe(op: Op) -> None:
    parameters = [
        "*" * p.variadic + p.name + ("" if p.default is REQUIRED else f"={p.default!r}")
        for p in op.parameters.values()
    ]
    print(f"{op.name}({', '.join(parameters)})\n\n{inspect.cleandoc(op.doc)}\n")
    forms = registry.legacy_forms().items()
    legacy = [f"{place.family} {place.number}" for place, form in forms if op in (form, form.base)]
    rows = {kind: op.convention.layouts.get(kind) for kind in reversed(LISTS)}
    rows |= {"synonyms": ", ".join(op.synonyms), "legacy": ", ".join(legacy)}
    for key, text in rows.items():
        if text:
            print(f"  {key:9} {text}")
