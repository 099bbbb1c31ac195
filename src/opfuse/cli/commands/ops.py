"""List the ops, or describe one."""

import argparse
import inspect

from opfuse_lowering import registry
from opfuse_lowering.description import nd4j_facts, public_signature
from opfuse_lowering.op import Op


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
    print(f"{op.name}{public_signature(op)}\n\n{inspect.cleandoc(op.doc)}\n")
    for key, text in nd4j_facts(op).items():
        print(f"  {key:9} {text}")
