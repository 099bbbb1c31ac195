"""Run a model, and print or save its outputs."""

import argparse
from pathlib import Path

import numpy as np

from opfuse.cli.options import UsageError, add_job_arguments, read_job
from opfuse.diagnostics.text import printable
from opfuse.formats.array_files import write_array, write_npz


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument(
        "--save", metavar="FILE", help="an .npz for the outputs; for one output, also .npy or .bin"
    )


def run(arguments: argparse.Namespace) -> None:
    suffix = Path(arguments.save or "").suffix.lower()
    is_single = suffix in (".npy", ".bin")
    if not (is_single or suffix in (".npz", "")):
        raise UsageError(f"--save writes .npz, .npy or .bin, not {suffix}")
    graph, feeds, outputs = read_job(arguments, arguments.save)
    if is_single and len(outputs) != 1:
        raise UsageError(f"{arguments.save} can hold one array, not {len(outputs)}; use an .npz")
    results = {name: np.asarray(result) for name, result in graph.run(feeds, outputs).items()}
    if is_single:
        write_array(arguments.save, results[outputs[0]])
    elif arguments.save:
        write_npz(arguments.save, results)
    for name, result in results.items():
        print(f"{printable(name)}: {result.dtype.name}{list(result.shape)}")
        if not arguments.save:
            print(result)
