"""How long jobs tell their caller where they are."""

from collections.abc import Callable

Progress = Callable[[str, float], None]
"""Called with the name of the current stage and the share of it that is done, 0 to 1."""


def silent(stage: str, done: float) -> None:
    """A `Progress` that shows nothing."""
