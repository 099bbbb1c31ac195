"""The `opfuse` command, as a process of its own."""

import gc
import os
import signal
import sys
from typing import NoReturn

from opfuse.cli.compile_cache import keep_compiled_programs
from opfuse.cli.main import main


def start() -> NoReturn:
    gc.freeze()  # what is imported lives to the end, and scanning it is a tenth of a short run
    keep_compiled_programs()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a partial file is removed
    status = main()
    try:
        sys.stdout.flush()
    except OSError:  # `main` has dealt with it, but Python would complain on its own last flush
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


if __name__ == "__main__":
    start()
