"""Time a model, fused as it normally runs and then op by op."""

import argparse

from opfuse.cli.options import UsageError, add_job_arguments, read_job
from opfuse.diagnostics.chrome_trace import ProfilingListener
from opfuse.diagnostics.profiler import profile


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("--runs", type=int, default=10, help="how many runs (default: 10)")
    parser.add_argument("--rows", type=int, default=15, help="rows in each table (default: 15)")
    parser.add_argument("--fused-only", action="store_true", help="leave out the op-by-op runs")
    parser.add_argument("--trace", metavar="FILE", help="a new file for a Chrome trace of one run")


def run(arguments: argparse.Namespace) -> None:
    if min(arguments.runs, arguments.rows) < 1:
        raise UsageError("--runs and --rows must be at least 1")
    graph, feeds, outputs = read_job(arguments)
    if arguments.trace:
        graph.run(feeds, outputs, [ProfilingListener(arguments.trace)])
    for fused in (True,) if arguments.fused_only else (True, False):
        with profile(fused) as found:
            for _ in range(arguments.runs):
                graph.run(feeds, outputs)
        title = "Fused, as the model normally runs" if fused else "Op by op, with fusion off"
        print(f"== {title}; totals of {arguments.runs} runs ==\n\n{found.report(arguments.rows)}\n")
