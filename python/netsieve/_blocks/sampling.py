"""A random sample of a block's rows, of bounded size."""

import numpy as np

from .graph import Array

_MOST_ROWS = 16_384
_MOST_VALUES = 2**23
_KNOWN_ROWS = 16


class Sample:
    """Each row draws a key, and those with the least keys stay."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self._parts: list[tuple[Array, Array, Array]] = []
        self._bar = 1.0  # the key above which a row can no longer be in the sample
        self.known: tuple[Array, Array] | None = None  # a few inputs, with their units

    def add(self, inputs: Array, units: Array, gradients: Array) -> None:
        if self.known is None and len(inputs):
            self.known = inputs[:_KNOWN_ROWS].copy(), units[:_KNOWN_ROWS].copy()
        keys = self._rng.random(len(inputs))
        stays = keys <= self._bar
        self._parts.append((keys[stays], inputs[stays], gradients[stays]))
        if sum(len(part[0]) for part in self._parts) > 2 * self._capacity():
            self.rows()
            self._bar = self._parts[0][0][-1]

    def _capacity(self) -> int:
        _, inputs, gradients = self._parts[0]
        return min(_MOST_ROWS, _MOST_VALUES // int(inputs.shape[1] + gradients.shape[1]))

    def rows(self) -> tuple[Array, Array]:
        """The first layer's inputs and the gradients of the block's outputs, in random order."""
        keys, inputs, gradients = map(np.concatenate, zip(*self._parts, strict=True))
        least = np.argsort(keys)[: self._capacity()]
        self._parts = [(keys[least], inputs[least], gradients[least])]
        return self._parts[0][1:]
