"""The ``netsieve`` command."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec

_EXTRA = ("click", "duckdb", "jinja2", "matplotlib", "pandas", "pyarrow", "python_calamine")
_M_ARENA_MAX = -8  # from glibc's malloc.h


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    if not all(map(find_spec, _EXTRA)):
        print(
            "error: the command needs more packages: pip install 'netsieve[cli]'", file=sys.stderr
        )
        return 1
    _spare_address_space()
    from .app import run

    return run(arguments)


def _spare_address_space() -> None:
    """Allocators reserve far more than they use, and a cap such as ``ulimit -v`` counts it all:
    a gigabyte for Arrow's own, and 64 MB a thread for glibc's."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            import ctypes

            if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
                mallopt(_M_ARENA_MAX, 1)
