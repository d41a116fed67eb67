"""C source code."""
