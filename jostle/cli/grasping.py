"""The command that finds shapes and grasps in recorded frames."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from jostle.cli.display import Display
from jostle.cli.options import AsJson, ConfigFile, Frames, Overrides, SegmenterName, load_settings
from jostle.core.shape_classes import SHAPE_CLASSES, shape_class
from jostle.core.wording import counted


def grasp(
    frames: Frames,
    part: Annotated[
        str | None, typer.Option(metavar="CLASS", help=f"Only by: {', '.join(SHAPE_CLASSES)}.")
    ] = None,
    out: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Gets the pictures.")] = None,
    as_json: AsJson = False,
    model: SegmenterName = "msmformer",
    config: ConfigFile = None,
    overrides: Overrides = None,
) -> None:
    """Find the primitive shapes in each frame, and the best grasps."""
    from jostle.datasets.own_images import OwnImages
    from jostle.datasets.read.frames_folder import FramesFolder

    kind = None if part is None else shape_class(part)
    settings, folder = load_settings(config, overrides).collector, FramesFolder(frames)
    folder.check()
    pictures = out and OwnImages(out, "jostle grasp", folder.names)

    from PIL import Image

    from jostle.grasping.planner import GraspPlanner
    from jostle.grasping.recorded import find_grasps
    from jostle.storage.models.loading import load_segmenter

    segmenter, planner = load_segmenter(model, settings.zoom), GraspPlanner.load(settings.grasping)
    items = []
    with Display() as display:
        for name in folder.names:
            found = find_grasps(folder.frame(name), segmenter, planner, settings.robot, kind)
            items.append({"frame": name} | found.as_json())
            if pictures:
                pictures.write(name, Image.fromarray(found.picture()).save)
            display("planning grasps", len(items) / len(folder.names))
    print(json.dumps(items) if as_json else "\n".join(map(_line, items)))


def _line(item: dict[str, Any]) -> str:
    counts = Counter(shape["class"] for shape in item["shapes"])
    shapes = ", ".join(counted(count, kind) for kind, count in counts.items())
    start = f"{item['frame']}: {shapes or 'no shapes'}"
    if not item["grasps"]:
        return f"{start}. No grasp: {item['reason']}"
    best = item["grasps"][0]
    of = "" if best["shape"] is None else f" of a {item['shapes'][best['shape']]['class']}"
    return (
        f"{start}. Best: {best['family']} grasp{of}, "
        f"{1000 * best['width']:.0f} mm open, quality {best['quality']:.2f}"
    )
