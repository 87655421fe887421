"""What installed packages, Jostle among them, offer through entry points."""

from functools import cache
from importlib.metadata import entry_points
from typing import Any


@cache
def plugin(group: str, name: str, key: str) -> Any:
    """Load an entry point for the validator of the setting `key`, or raise a `ValueError`."""
    offered = {point.name.casefold(): point for point in entry_points(group=group)}
    if (point := offered.get(name.casefold())) is None:
        raise ValueError(f"{key} must be one of those installed: {', '.join(sorted(offered))}")
    try:
        return point.load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{point.value} cannot be loaded: {error}") from error
