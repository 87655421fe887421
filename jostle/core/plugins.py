"""What installed packages, Jostle among them, offer through entry points."""

from importlib.metadata import entry_points
from typing import Any


def plugin(group: str, name: object, key: str) -> Any:
    """For a validator of the setting `key`, so a wrong name is a `ValueError`."""
    offered = {point.name.casefold(): point for point in entry_points(group=group)}
    if (point := offered.get(str(name).casefold())) is None:
        raise ValueError(f"{key} must be one of those installed: {', '.join(sorted(offered))}")
    try:
        return point.load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{point.value} cannot be loaded: {error}") from error
