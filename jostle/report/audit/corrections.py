"""Read a person's masks back, as their labelling tool saved them."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
from pycocotools import mask as rle
from pydantic import BaseModel, Field

from jostle.core.arrays import LabelImage, Mask
from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.report.audit.sample import Sampled, draft_checksum
from jostle.storage import images
from jostle.vision.masks import edges

_MOST_OBJECTS = 255
_LARGEST_COCO_BYTES = 200_000_000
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


def corrections(folder: Path, sample: dict[str, Sampled]) -> Iterator[tuple[str, Path, LabelImage]]:
    """Each frame that is done, once, with its file. A draft counts only if it has been changed."""
    sources: dict[str, Path] = {}
    for name, file, ids in _saved(images.find(folder, "corrected"), sample):
        if sources.setdefault(name, file) != file:
            raise InputError(f"{sources[name]} and {file}: two corrections of the frame {name}")
        yield name, file, ids
    drafts = images.list_images(folder / "draft") if (folder / "draft").is_dir() else {}
    for name in sorted(drafts.keys() & sample.keys() - sources.keys()):
        if draft_checksum(ids := _read_masks(drafts[name])) != sample[name].draft:
            yield name, drafts[name], ids


def _saved(folder: Path, sample: dict[str, Sampled]) -> Iterator[tuple[str, Path, LabelImage]]:
    if not folder.is_dir():
        return
    for name, file in images.list_images(folder).items():
        yield _sampled(name, sample, file), file, _read_masks(file)
    for file in sorted(folder.iterdir()):
        if file.name.startswith((".", "__")):
            continue
        if file.suffix.lower() == ".json":
            yield from ((name, file, ids) for name, ids in _read_coco(file, sample))
        elif file.is_dir() or file.suffix.lower() == ".zip":
            raise InputError(f"{file}: put the masks or the COCO file straight into {folder}")


def _sampled(name: str, sample: dict[str, Sampled], file: Path) -> str:
    """Label Studio puts a code and a dash before a file's name."""
    if (ours := name.rpartition("-")[2]) not in sample:
        raise InputError(f"{file}: the sample has no frame called {name!r}")
    return ours


def _read_masks(file: Path) -> LabelImage:
    """Grey, palette, or a colour an object with black or nothing behind them."""
    image = images.open_image(file)
    if image.format != "PNG":
        raise InputError(f"{file}: save masks as PNG; JPEG blurs their ids")
    if image.mode == "I;16" or (image.mode == "P" and not any((image.getpalette() or [])[:3])):
        codes = np.array(image)
    else:  # A paint program may have put a palette in another order.
        pixels = np.array(image.convert("RGBA"))
        codes = pixels[..., :3] @ np.array([1 << 16, 1 << 8, 1]) * (pixels[..., 3] > 127)
    values, ranks = np.unique(codes, return_inverse=True)
    if values[0]:
        raise InputError(f"{file}: has no background, which must be 0, black or transparent")
    if len(values) > _MOST_OBJECTS + 1:
        raise InputError(f"{file}: has {len(values)} colours; is it a photograph, and not masks?")
    ids = ranks.reshape(codes.shape).astype(np.uint16)
    # A soft brush leaves many shades that lie only along edges. Each would count as an object.
    if len(values) - len(np.unique(ids[~edges(ids)])) > 8:
        raise InputError(f"{file}: its edges are blended; paint with no anti-aliasing")
    return ids


def _read_coco(file: Path, sample: dict[str, Sampled]) -> Iterator[tuple[str, LabelImage]]:
    """Tools list the images that nobody has opened too, so one with no mask is not done."""
    coco, masks = read_json(file, _Coco, _LARGEST_COCO_BYTES), defaultdict(list)
    for annotation in coco.annotations:
        masks[annotation.image_id].append(annotation.segmentation)
    seen = set()
    for image in (each for each in coco.images if each.id in masks):
        name = _sampled(PureWindowsPath(image.file_name).stem, sample, file)
        where, shape = f"{file}: {image.file_name}", (image.height, image.width)
        if name in seen:
            raise InputError(f"{where}: listed twice")
        seen.add(name)
        if min(shape) < 1 or image.height * image.width > images.MAX_PIXELS:
            raise InputError(f"{where}: cannot be {image.width}x{image.height}")
        if len(masks[image.id]) > _MOST_OBJECTS:
            raise InputError(f"{where}: over {_MOST_OBJECTS} objects")
        ids, claim = np.zeros(shape, np.uint16), np.full(shape, np.inf)
        for label, each in enumerate(masks[image.id], start=1):
            mask = _decoded(each, shape, where)
            # Where masks overlap the smaller wins, as when one is drawn on what it stands on.
            won = mask & (claim > (area := mask.sum()))
            ids[won], claim[won] = label, area
        yield name, ids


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
