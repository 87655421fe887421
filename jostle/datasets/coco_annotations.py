"""Label images as COCO annotations."""

from typing import Any

import numpy as np
from pycocotools import mask as rle

from jostle.core.arrays import LabelImage
from jostle.vision.masks import present

CATEGORIES = [{"id": 1, "name": "object", "supercategory": "object"}]


def annotations_of(ids: LabelImage) -> list[dict[str, Any]]:
    """Make a COCO annotation for each object, without `id` and `image_id`."""
    by_columns, annotations = np.asfortranarray(ids), []
    for label in present(ids):
        runs = rle.encode((by_columns == label).view(np.uint8))
        annotations.append(
            {
                "category_id": 1,
                "iscrowd": 0,
                "area": int(rle.area(runs)),
                "bbox": rle.toBbox(runs).tolist(),
                "segmentation": {"size": list(ids.shape), "counts": runs["counts"].decode()},
                "object_id": label,
            }
        )
    return annotations
