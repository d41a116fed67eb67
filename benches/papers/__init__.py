"""The experiments of both papers. Run ``make papers DATA=folder``."""
