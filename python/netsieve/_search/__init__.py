"""The neuron search."""

__all__: list[str] = []
