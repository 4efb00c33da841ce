"""``python -m nbviz``."""

import sys

from nbviz.cli import main

if __name__ == "__main__":
    sys.exit(main())
