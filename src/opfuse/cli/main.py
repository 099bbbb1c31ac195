"""The entry point: it finds the subcommands, and turns any failure into one line."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import NoReturn

import jax

from opfuse.cli import commands
from opfuse.cli.options import UsageError
from opfuse.diagnostics.text import printable
from opfuse.formats.errors import FormatError
from opfuse_lowering import OpError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="opfuse", description="Run and inspect SameDiff graphs and ND4J's ops.")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{found.name}")
        subparser = subparsers.add_parser(
            found.name, help=module.__doc__, description=module.__doc__
        )
        subparser.set_defaults(command=module.run)
        module.add_arguments(subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    try:
        arguments = _parser().parse_args(argv)
        arguments.command(arguments)
        sys.stdout.flush()
    except UsageError as error:
        return _fail(str(error), MISUSED)
    except KeyboardInterrupt:
        return _fail("interrupted", INTERRUPTED)
    except BrokenPipeError:  # the reader has seen enough
        return FAILED
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (FormatError, OpError, MemoryError, jax.errors.JaxRuntimeError) as error:
        return _fail(str(error) or "out of memory")
    return 0


def _fail(message: str, status: int = FAILED) -> int:
    print("opfuse: error:", printable(" ".join(message.split())), file=sys.stderr)
    return status
