"""Saved networks: versioned JSON, as docs/format.md describes it."""
