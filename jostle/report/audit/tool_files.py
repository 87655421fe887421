"""Masks as labelling tools and paint programs save them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import numpy as np
from pycocotools import mask as rle
from pydantic import BaseModel, Field

from jostle.core.arrays import LabelImage, Mask
from jostle.core.errors import InputError
from jostle.core.files import read_json, validate
from jostle.storage import images

_MOST_OBJECTS = 255
_LARGEST_JSON_BYTES = 200_000_000
_Coordinate = Annotated[float, Field(gt=-20_000, lt=20_000)]


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[Annotated[int, Field(ge=0, le=images.MAX_PIXELS)]]


class _Annotation(BaseModel):
    image_id: int | str
    segmentation: _Runs | list[list[_Coordinate]] = []


class _Image(BaseModel):
    id: int | str
    file_name: str
    height: int
    width: int


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]


class _Shape(BaseModel):
    points: list[tuple[_Coordinate, _Coordinate]]
    shape_type: Literal["polygon"] = "polygon"
    group_id: int | None = None


class _Labelme(BaseModel):
    imagePath: str
    imageHeight: int
    imageWidth: int
    shapes: list[_Shape]


def read_png(file: Path) -> LabelImage:
    """Grey, palette, or a colour an object with black or nothing behind them."""
    image = images.open_image(file)
    if image.format != "PNG":
        raise InputError(f"{file}: save masks as PNG; JPEG blurs their ids")
    # A paint program may have put a palette in another order.
    in_order = image.mode == "P" and not any((image.getpalette() or [])[:3])
    if image.mode == "I;16" or (in_order and "transparency" not in image.info):
        codes = np.array(image)
    else:
        pixels = np.array(image.convert("RGBA"))
        codes = pixels[..., :3] @ np.array([1 << 16, 1 << 8, 1]) * (pixels[..., 3] > 127)
    values, ranks = np.unique(codes, return_inverse=True)
    if values[0]:
        raise InputError(f"{file}: has no background, which must be 0, black or transparent")
    if len(values) > _MOST_OBJECTS + 1:
        raise InputError(f"{file}: has {len(values)} colours; is it a photograph, and not masks?")
    return ranks.reshape(codes.shape).astype(np.uint16)


def read_annotations(file: Path) -> Iterator[tuple[str, LabelImage, bool]]:
    """COCO or labelme: each image's name, its ids, and whether any was drawn as a polygon.

    Tools list the images that nobody has opened too, so one with no mask is passed over.
    """
    data = read_json(file, dict[str, Any], _LARGEST_JSON_BYTES)
    if "shapes" in data:
        coco = _as_coco(validate(data, _Labelme, str(file)))
    elif "images" in data:
        coco = validate(data, _Coco, str(file))
    else:
        raise InputError(f"{file}: neither COCO nor labelme; export one of those from your tool")
    masks = defaultdict(list)
    for annotation in coco.annotations:
        masks[annotation.image_id].append(annotation.segmentation)
    for image in (each for each in coco.images if each.id in masks):
        ids = _painted(masks[image.id], (image.height, image.width), f"{file}: {image.file_name}")
        rough = any(isinstance(each, list) for each in masks[image.id])
        yield PureWindowsPath(image.file_name).stem, ids, rough


def _as_coco(given: _Labelme) -> _Coco:
    """Shapes of one group are one object."""
    objects = defaultdict(list)
    for at, shape in enumerate(given.shapes):
        key = (None, at) if shape.group_id is None else (shape.group_id, None)
        objects[key].append([value for point in shape.points for value in point])
    size = {"height": given.imageHeight, "width": given.imageWidth}
    return _Coco(
        images=[_Image(id=1, file_name=given.imagePath, **size)],
        annotations=[_Annotation(image_id=1, segmentation=each) for each in objects.values()],
    )


def _painted(
    masks: Sequence[_Runs | list[list[float]]], shape: tuple[int, int], where: str
) -> LabelImage:
    """Where masks overlap the smaller wins, as when one is drawn on what it stands on."""
    if min(shape) < 1 or shape[0] * shape[1] > images.MAX_PIXELS:
        raise InputError(f"{where}: cannot be {shape[1]}x{shape[0]}")
    if len(masks) > _MOST_OBJECTS:
        raise InputError(f"{where}: over {_MOST_OBJECTS} objects")
    ids, claim = np.zeros(shape, np.uint16), np.full(shape, np.inf)
    for label, each in enumerate(masks, start=1):
        mask = _decoded(each, shape, where)
        won = mask & (claim > (area := mask.sum()))
        ids[won], claim[won] = label, area
    return ids


def _decoded(given: _Runs | list[list[float]], shape: tuple[int, int], where: str) -> Mask:
    if isinstance(given, list):
        if not given or any(len(polygon) < 6 or len(polygon) % 2 for polygon in given):
            raise InputError(f"{where}: an object has no mask, or a polygon of under 3 points")
        return rle.decode(rle.merge(rle.frPyObjects(given, *shape))) > 0
    runs = given.counts if isinstance(given.counts, list) else _runs_in(given.counts)
    if given.size != shape or sum(runs) != shape[0] * shape[1] or min(runs) < 0:
        raise InputError(f"{where}: a mask's RLE is damaged, or is for another size")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(shape, order="F")


def _runs_in(text: str) -> list[int]:
    """Compressed RLE. pycocotools would fill what a short one leaves with any old memory."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - 48 for character in text):
        value, bits = value | (code & 0x1F) << bits, bits + 5
        if not code & 0x20 or bits > 32:
            value -= (1 << bits) * bool(code & 0x10)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
