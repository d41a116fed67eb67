"""Finished sums that wait in a temporary file, so that other blocks can have their memory."""

import tempfile
import weakref

import numpy as np

from .algebra import Algebra, Placed

_BAND = 1024


class Shelf:
    """One file without a name, which the system removes when it is closed."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def put(self, matrix: Placed, algebra: Algebra) -> tuple[int, int]:
        """Writes a symmetric matrix's lower triangle, and returns what ``get`` takes."""
        position = self._file.seek(0, 2)
        for start in range(0, len(matrix), _BAND):
            band = matrix[start : start + _BAND, : start + _BAND]
            np.save(self._file, algebra.host(algebra.array(band, copy=True)))
        return position, len(matrix)

    def get(self, position: int, side: int, algebra: Algebra) -> Placed:
        self._file.seek(position)
        matrix = algebra.zeros(side, side, dtype="float32")
        for start in range(0, side, _BAND):
            band, end = algebra.array(np.load(self._file)), start + _BAND
            matrix[:end, start:end] = band.T
            matrix[start:end, :end] = band
        return matrix
