"""The robot's masks, in the forms that labelling tools start from."""

import json
from pathlib import Path
from typing import Any

from jostle.core.arrays import Array, LabelImage
from jostle.datasets import images
from jostle.datasets.coco_annotations import CATEGORIES
from jostle.vision.masks import present
from jostle.vision.polygons import editable_polygon

LABELME = "labelme"
"""This folder holds labelme's files, since it has no importer for other forms."""
CHECKED = "checked"
"""By this flag a person says, in labelme, that a frame is done."""


def polygons_of(ids: LabelImage) -> dict[int, Array]:
    """Return for each id the (N, 2) x and y of its corners, within the image."""
    return {i: editable_polygon(ids == i).clip(0, ids.shape[::-1]) for i in present(ids)}


def write_drafts(folder: Path, drafts: dict[str, LabelImage]) -> None:
    """Write `draft/`, `draft.json` and `labelme/`, for the frames `images/NAME.png`.

    The COCO file suits Label Studio's importer, which fails on RLE, makes an object of each of an
    annotation's polygons, and makes one more of its `bbox`.
    """
    entries, annotations = [], list[dict[str, Any]]()
    for part in ("draft", LABELME):
        (folder / part).mkdir()
    for number, (name, ids) in enumerate(drafts.items(), start=1):
        images.write_palette_label(folder / "draft" / f"{name}.png", ids)
        height, width = ids.shape
        entries.append({"id": number, "file_name": f"{name}.png", "height": height, "width": width})
        shapes = []
        for label, points in polygons_of(ids).items():
            shapes.append({"label": "object", "shape_type": "polygon", "points": points.tolist()})
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": number,
                    "category_id": 1,
                    "iscrowd": 0,
                    "area": int((ids == label).sum()),
                    "segmentation": [points.ravel().tolist()],
                    "object_id": label,
                }
            )
        labelme = {
            "version": "5.0.0",
            "flags": {CHECKED: False},
            "shapes": shapes,
            "imagePath": f"../images/{name}.png",
            "imageData": None,
            "imageHeight": height,
            "imageWidth": width,
        }
        (folder / LABELME / f"{name}.json").write_text(json.dumps(labelme))
    coco = {"info": {}, "licenses": [], "categories": CATEGORIES, "images": entries}
    (folder / "draft.json").write_text(json.dumps(coco | {"annotations": annotations}))
