"""Write a model as StableHLO that JAX runs without opfuse, at any batch size."""

import argparse
import re

import jax

from opfuse.cli.options import add_job_arguments, read_job
from opfuse.compiler.export import PLATFORMS
from opfuse.diagnostics.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument(
        "--save", metavar="FILE", required=True, help="the file for `jax.export.deserialize`"
    )
    parser.add_argument(
        "--platform", action="append", help=f"may be repeated (default: {', '.join(PLATFORMS)})"
    )
    sizes = parser.add_mutually_exclusive_group()
    sizes.add_argument(
        "--batch",
        action="append",
        type=_batch_axis,
        metavar="NAME[=AXIS]",
        help="a placeholder's batch axis, 0 unless given; may be repeated "
        "(default: the first axis that each placeholder declares without a size)",
    )
    sizes.add_argument("--fixed", action="store_true", help="keep the shapes of the feeds")


def _batch_axis(option: str) -> tuple[str, int]:
    found = re.fullmatch(r"(.*)=(-?\d+)", option)
    return (found[1], int(found[2])) if found else (option, 0)


def run(arguments: argparse.Namespace) -> None:
    graph, feeds, outputs = read_job(arguments, arguments.save)
    batch = {} if arguments.fixed else arguments.batch and dict(arguments.batch)
    platforms = arguments.platform or PLATFORMS
    module = graph.export(arguments.save, feeds, outputs, batch=batch, platforms=platforms)
    (inputs, *keys), _ = jax.tree.unflatten(module.in_tree, module.in_avals)
    results, status = jax.tree.unflatten(module.out_tree, module.out_avals)
    print(f"{arguments.save}: for {', '.join(module.platforms)}")
    for role, types in (
        ("takes", [*inputs.items(), *(("a random key", key) for key in keys)]),
        ("gives", [*results.items(), ("a status", status)]),
    ):
        for name, type in types:
            shape = ", ".join(map(str, type.shape))
            print(f"  {role} {printable(name)}: {type.dtype.name}[{shape}]")
