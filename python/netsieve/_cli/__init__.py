"""The ``netsieve`` command."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec

_EXTRA = ("click", "duckdb", "jinja2", "matplotlib", "pandas", "pyarrow", "python_calamine")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if not all(map(find_spec, _EXTRA)):
        print(
            "error: the command needs more packages: pip install 'netsieve[cli]'", file=sys.stderr
        )
        return 1
    # Arrow's own allocator reserves a gigabyte of address space, which counts against a cap.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    from .app import run

    return run(arguments)
