"""Warnings that point at the user's own line."""

import inspect
import warnings


def warn_user(text: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("netsieve."):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)
