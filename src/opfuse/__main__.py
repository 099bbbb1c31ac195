import sys

from opfuse.cli.main import main

sys.exit(main())
