"""Q."""

__all__: list[str] = []
