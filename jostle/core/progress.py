"""How long jobs tell their caller where they are."""

from collections.abc import Callable

type Progress = Callable[[str, float], None]
"""A `Progress` is called with the current stage and the share of it that is done, 0 to 1."""


def silent(stage: str, done: float) -> None:
    """Show no progress."""
