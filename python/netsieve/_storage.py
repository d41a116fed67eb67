"""Saved networks."""

__all__: list[str] = []
