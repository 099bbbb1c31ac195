"""The options that the subcommands which run a model have in common."""

import argparse
import os
from typing import Any, NamedTuple

from opfuse.api.graph import Graph, load
from opfuse.formats.array_files import read_array, read_arrays

_NUMPY_DEFAULT_NAME = "arr_0"  # what `np.savez(path, x)` calls x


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


def read_job(arguments: argparse.Namespace, target: str | None = None) -> Job:
    """What to run. `target` is the file that the command will replace, if any."""
    sources = [_split_feed(option) for option in arguments.feed]
    if target and os.path.isfile(target):
        for path in (arguments.model, *(path for _, path in sources)):
            if os.path.samefile(path, target):
                raise UsageError(f"writing {target} would destroy the input {path}")
    graph = load(arguments.model, arguments.device)
    outputs = list(dict.fromkeys(arguments.output or graph.outputs))
    feeds: dict[str, Any] = {}
    for given, path in sources:
        arrays = {given: read_array(path)} if given else _read_unnamed(path, graph, outputs)
        for name, array in arrays.items():
            if feeds.setdefault(name, array) is not array:
                raise UsageError(f"{name!r} is fed twice")
    return Job(graph, feeds, outputs)


def _split_feed(option: str) -> tuple[str, str]:
    """The placeholder's name, which may be empty, and the path."""
    name, equals, path = option.partition("=")
    if equals and not os.path.exists(option):
        return name, os.path.expanduser(path)  # not every shell expands a ~ after `NAME=`
    return "", option


def _read_unnamed(path: str, graph: Graph, outputs: list[str]) -> dict[str, Any]:
    arrays = read_arrays(path)
    if isinstance(arrays, dict):
        if list(arrays) != [_NUMPY_DEFAULT_NAME] or _NUMPY_DEFAULT_NAME in graph.placeholders:
            return arrays
        arrays = arrays[_NUMPY_DEFAULT_NAME]
    needed = graph.needs(outputs)
    if len(needed) != 1:
        listed = ", ".join(needed) or "none"
        raise UsageError(f"say what {path} is for, as --feed NAME={path}; needed: {listed}")
    return {needed[0]: arrays}
