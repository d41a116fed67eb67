"""Which subclasses of a known step can be read as that step."""

from typing import Any

_COMPUTATIONS = {
    *("predict", "predict_proba", "transform", "inverse_transform"),
    *("_predict", "_transform", "_forward_pass_fast"),
}


def check_unchanged(step: Any, base: type) -> None:
    """Refuse a step that computes its outputs in some other way than ``base`` does. What
    ``base`` cannot do plays no part: a selector may also predict."""
    computations = {name for name in _COMPUTATIONS if any(name in vars(k) for k in base.__mro__)}
    for owner in (step, *type(step).__mro__):
        ours = isinstance(owner, type) and owner.__module__.partition(".")[0] == "netsieve"
        if ours or any(owner is known for known in base.__mro__):
            continue
        if changed := sorted(computations & vars(owner).keys()):
            raise TypeError(
                f"cannot import {type(step).__name__}: it overrides {changed[0]}, so it may not "
                f"compute what {base.__name__} does"
            )
