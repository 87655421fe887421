"""Masks as labelling tools and paint programs save them."""

import base64
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
from PIL import Image
from pycocotools import mask as rle
from pydantic import BaseModel, Field

from jostle.core.arrays import LabelImage, Mask
from jostle.core.errors import InputError
from jostle.core.files import read_json, validate
from jostle.datasets import images
from jostle.report.audit.drafts import CHECKED, polygons_of

_MAX_OBJECTS = 255
_MAX_JSON_BYTES = 200_000_000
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
    height: int | None
    width: int | None
    """Label Studio leaves the size out for an image that has no mask and that it cannot open."""


class _Coco(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]


class _Shape(BaseModel):
    points: list[tuple[_Coordinate, _Coordinate]]
    shape_type: str | None = None
    label: str = ""
    group_id: int | None = None
    mask: str | None = None
    """The shape type `mask` has a PNG in base 64, whose top left corner is the first point."""


class _Labelme(BaseModel):
    imagePath: str
    imageHeight: int
    imageWidth: int
    shapes: list[_Shape]
    flags: dict[str, bool] | None = None


@dataclass(frozen=True, eq=False)
class Drawing:
    """One image's masks, from a person's file."""

    name: str
    ids: LabelImage
    rough: bool = False
    """A drawing is rough if any mask was drawn as a polygon."""
    checked: bool = False
    """A drawing is checked if its file says that the person has seen it."""


def read_png(file: Path) -> LabelImage:
    """Read masks that are grey, in a palette, or a colour an object on black or on nothing."""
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
    if len(values) > _MAX_OBJECTS + 1:
        raise InputError(f"{file}: has {len(values)} colours; is it a photograph, and not masks?")
    return ranks.reshape(codes.shape).astype(np.uint16)


def read_annotations(file: Path) -> Iterator[Drawing]:
    """Read the drawings of a COCO or labelme file.

    Tools list the images that nobody has opened too, so one with no mask is passed over.
    """
    data = read_json(file, object, _MAX_JSON_BYTES)
    if isinstance(data, dict) and "shapes" in data:
        return _from_labelme(validate(data, _Labelme, str(file)), file)
    if isinstance(data, dict) and "images" in data:
        return _from_coco(validate(data, _Coco, str(file)), file)
    raise InputError(f"{file}: neither COCO nor labelme; export one of those from your tool")


def as_drawn(draft: LabelImage) -> LabelImage:
    """Return what comes back of a draft's polygons if nobody touches them."""
    polygons = ([each.ravel().tolist()] for each in polygons_of(draft).values())
    return _rasterized((_decoded(each, draft.shape, "") for each in polygons), draft.shape)


def _from_coco(coco: _Coco, file: Path) -> Iterator[Drawing]:
    objects = defaultdict(list)
    for annotation in coco.annotations:
        objects[annotation.image_id].append(annotation.segmentation)
    for image in (each for each in coco.images if each.id in objects):
        given, where = objects[image.id], f"{file}: {image.file_name}"
        shape = image.height or 0, image.width or 0
        _check_extent(shape, len(given), where)
        ids = _rasterized((_decoded(each, shape, where) for each in given), shape)
        rough = any(isinstance(each, list) for each in given)
        yield Drawing(PureWindowsPath(image.file_name).stem, ids, rough)


def _from_labelme(given: _Labelme, file: Path) -> Iterator[Drawing]:
    """Read labelme's shapes. As in its exports, those of one label and group are one object."""
    objects = defaultdict(list)
    for at, each in enumerate(given.shapes):
        objects[at if each.group_id is None else (each.label, each.group_id)].append(each)
    shape, checked = (given.imageHeight, given.imageWidth), (given.flags or {}).get(CHECKED, False)
    _check_extent(shape, len(objects), str(file))
    masks = (
        reduce(np.logical_or, (_filled(part, shape, str(file)) for part in parts))
        for parts in objects.values()
    )
    if objects or checked:
        rough = any(each.shape_type != "mask" for each in given.shapes)
        yield Drawing(
            PureWindowsPath(given.imagePath).stem, _rasterized(masks, shape), rough, checked
        )


def _filled(given: _Shape, shape: tuple[int, int], where: str) -> Mask:
    x, y = np.arange(shape[1]) + 0.5, np.arange(shape[0])[:, None] + 0.5
    match given.shape_type or "polygon", given.points:
        case "polygon" | "oriented_rectangle", points:
            return _decoded([[value for point in points for value in point]], shape, where)
        case "rectangle", [(x0, y0), (x1, y1)]:
            return ((x - x0) * (x - x1) <= 0) & ((y - y0) * (y - y1) <= 0)
        case "circle", [(x0, y0), (x1, y1)]:
            return np.hypot(x - x0, y - y0) <= np.hypot(x1 - x0, y1 - y0)
        case "mask", [(x0, y0), _] if given.mask:
            whole = Image.new("L", shape[::-1])
            whole.paste(_embedded_png(given.mask, where), (round(x0), round(y0)))
            return np.array(whole) > 0
    raise InputError(
        f"{where}: a shape of the type {given.shape_type!r} has no area; draw a polygon"
    )


def _embedded_png(text: str, where: str) -> Image.Image:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=("PNG",)) as image:
            _check_extent((image.height, image.width), 1, where)
            return image.convert("L")
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{where}: a shape's mask is damaged") from error


def _check_extent(shape: tuple[int, int], objects: int, where: str) -> None:
    if min(shape) < 1 or shape[0] * shape[1] > images.MAX_PIXELS:
        raise InputError(f"{where}: cannot be {shape[1]}x{shape[0]}")
    if objects > _MAX_OBJECTS:
        raise InputError(f"{where}: over {_MAX_OBJECTS} objects")


def _rasterized(masks: Iterable[Mask], shape: tuple[int, int]) -> LabelImage:
    """Merge masks. Where they overlap the smaller wins, as when one object stands on another."""
    ids, winning_area = np.zeros(shape, np.uint16), np.full(shape, np.inf)
    for label, mask in enumerate(masks, start=1):
        won = mask & (winning_area > (area := mask.sum()))
        ids[won], winning_area[won] = label, area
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
    """Decode compressed RLE. pycocotools would fill what a short one leaves with old memory."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(character) - 48 for character in text):
        value, bits = value | (code & 0x1F) << bits, bits + 5
        if not code & 0x20 or bits > 32:
            value -= (1 << bits) * bool(code & 0x10)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
