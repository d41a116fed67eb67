"""A column that names the subjects whose rows repeat: patients, machines, sites."""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from .._base.types import Floats, Indices
from .._data.kinds import is_id_name

# Fewer are treatments or sites, of which new rows bring no new ones.
FEWEST_SUBJECTS = 8
_NAME = re.compile(
    r"(subject|subj|patient|participant|person|individual|user|customer|speaker|household|animal)"
    r"[\W_]?(id|no|nr|num|number|code|name)?\W?",
    re.IGNORECASE,
)


def is_subject_name(name: str) -> bool:
    return is_id_name(name) or bool(_NAME.fullmatch(name.strip()))


def numbered(cells: NDArray[np.generic]) -> Indices:
    """Equal cells share a number. A gap names no one, so each has its own."""
    if cells.dtype != object:
        return np.unique(cells, return_inverse=True, equal_nan=False)[1]
    seen: dict[object, int] = {}
    keys = (object() if cell is None or cell != cell else cell for cell in cells.tolist())
    return np.array([seen.setdefault(key, len(seen)) for key in keys], np.intp)


def do_repeat(levels: Indices) -> bool:
    """Whether there are enough subjects, enough have several rows, and none has most."""
    sizes = np.bincount(levels)
    is_repeated = FEWEST_SUBJECTS <= np.count_nonzero(sizes) < 0.9 * len(levels)
    return bool(is_repeated and sizes.max() < len(levels) / 2)


def are_alike_within(levels: Indices, points: Floats) -> bool:
    """Whether a level's rows resemble each other: in most of the standardised columns, and in two
    at least, the levels hold more than half of the variance (the intraclass correlation)."""
    sizes = np.bincount(levels)
    between = [(np.bincount(levels, column) ** 2 / sizes.clip(1)).sum() for column in points.T]
    within = (len(levels) - np.array(between)) / (len(levels) - np.count_nonzero(sizes))
    return bool(np.count_nonzero(within < 0.5) > max(points.shape[1] / 2, 1))


def shared_traits(points: Floats) -> Iterator[Indices]:
    """The levels of two columns that change only together, like a subject's height and weight,
    and of which neither is a smooth function of the other, as a square or a sine would be."""
    ordered = np.sort(points, axis=0)
    counts = 1 + np.count_nonzero(np.diff(ordered, axis=0), axis=0)
    for count in np.unique(counts[counts <= len(points) / 2]):
        column, *others = points.T[counts == count]
        _, first, levels = np.unique(column, return_index=True, return_inverse=True)
        for other in others:
            traits = other[first]
            # A curve that folds back, such as a circle, is smooth in steps of two.
            steps = min(np.abs(traits[lag:] - traits[:-lag]).mean() for lag in (1, 2))
            if (traits[levels] == other).all() and steps > 0.6 * traits.std():
                yield levels
