"""Warnings that point at the user's code."""

import inspect
import warnings


def warn(message: str) -> None:
    """At the line that called this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
