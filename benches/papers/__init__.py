"""The experiments of both papers. Run ``python -m benches.papers --data DIR``."""
