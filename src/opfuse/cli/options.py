"""The options that the subcommands which run a model have in common."""

import argparse
import os
from typing import Any, NamedTuple

from opfuse.api.graph import Graph, load
from opfuse.formats.array_files import read_array, read_arrays


class UsageError(Exception):
    """The command line asks for something that makes no sense."""


class Job(NamedTuple):
    graph: Graph
    feeds: dict[str, Any]
    outputs: list[str]


def add_job_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a SameDiff file")
    parser.add_argument(
        "--feed",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="an .npz of placeholders by name, or one array as .npy or ND4J .bin; may be repeated",
    )
    parser.add_argument(
        "--output",
        action="append",
        metavar="NAME",
        help="a variable to compute; may be repeated (default: those that `info` lists)",
    )
    parser.add_argument("--device", help="where to run, such as cpu, cuda:1 or tpu")


def read_job(arguments: argparse.Namespace) -> Job:
    graph = load(arguments.model, arguments.device)
    outputs = list(dict.fromkeys(arguments.output or graph.outputs))
    feeds: dict[str, Any] = {}
    for option in arguments.feed:
        for name, array in _read_feed(option, graph, outputs).items():
            if feeds.setdefault(name, array) is not array:
                raise UsageError(f"{name!r} is fed twice")
    return Job(graph, feeds, outputs)


def _read_feed(option: str, graph: Graph, outputs: list[str]) -> dict[str, Any]:
    name, equals, path = option.partition("=")
    if equals and not os.path.exists(option):
        return {name: read_array(path)}
    arrays = read_arrays(option)
    if isinstance(arrays, dict):
        return arrays
    needed = graph.needs(outputs)
    if len(needed) != 1:
        listed = ", ".join(needed) or "none"
        raise UsageError(f"say what {option} is for, as --feed NAME={option}; needed: {listed}")
    return {needed[0]: arrays}
