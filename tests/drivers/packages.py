"""Make a lab's own drivers visible as pip would, with no change to Jostle."""

import os
import sys

from jostle.core.plugins import plugin


def install(patch, folder, entry_points, *paths):
    """`entry_points` is as in a pyproject.toml. Commands started from here see them too."""
    (info := folder / "lab-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
            for group, points in entry_points.items()
        )
    )
    places = [str(folder), *map(str, paths)]
    patch.setattr(sys, "path", [*places, *sys.path])
    patch.setenv("PYTHONPATH", os.pathsep.join(places))
    plugin.cache_clear()
