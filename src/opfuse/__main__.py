"""The `opfuse` command, as a process of its own."""

import sys
from typing import NoReturn

from opfuse.cli.compile_cache import keep_compiled_programs
from opfuse.cli.main import main


def start() -> NoReturn:
    keep_compiled_programs()
    sys.exit(main())


if __name__ == "__main__":
    start()
