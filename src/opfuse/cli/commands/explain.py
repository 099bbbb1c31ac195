"""Show which of a model's nodes XLA fuses into each kernel, and why it stops."""

import argparse
import json

from opfuse.cli.options import add_job_arguments, read_job


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_job_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the data, and not a table")
    parser.add_argument("--html", metavar="FILE", help="also write the graph as one web page")
    parser.add_argument(
        "--dump", metavar="FOLDER", help="also write XLA's dumps to this new or empty folder"
    )


def run(arguments: argparse.Namespace) -> None:
    graph, feeds, outputs = read_job(arguments, arguments.html)
    report = graph.explain(feeds, outputs)
    report.title = arguments.model
    if arguments.dump:
        report.dump(arguments.dump)
    if arguments.html:
        report.save_html(arguments.html)
    print(json.dumps(report.to_dict(), indent=1) if arguments.json else report)
