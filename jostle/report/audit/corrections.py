"""Find the frames that a person has done, and refuse masks that cannot be what they meant."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.errors import InputError
from jostle.datasets import images
from jostle.report.audit.drafts import LABELME
from jostle.report.audit.sample import MANIFEST
from jostle.report.audit.tool_files import Drawing, as_drawn, read_annotations, read_png
from jostle.vision.masks import dilate, edges, overlaps, present

_PREFIX = re.compile(r".*(-|__|[=/\\])")
"""Label Studio puts this before a file's name: a code, or the rest of its URL."""
_SLIVERS = 2
"""More new ids than this that lie only along edges are the shades of a soft brush."""


@dataclass(frozen=True, eq=False)
class Correction:
    file: Path
    ids: LabelImage
    unchanged: bool
    """The masks are the draft's, but for what a conversion to polygons does to edges."""
    in_bulk: bool
    """A file of many frames cannot say whether anyone checked this one."""


def corrections(
    folder: Path, drafts: dict[str, LabelImage], names: set[str]
) -> dict[str, Correction]:
    """Find the corrections of the frames that have `drafts`, among all the sample's `names`.

    What is outside `corrected/` counts only if it has been changed, or marked as checked.
    """
    found: dict[str, Correction] = {}
    corrected = images.find(folder, "corrected")
    others = [folder, folder / "draft", folder / "images", folder / LABELME]
    for file in (file for place in (corrected, *others) for file in _files(place)):
        saved = file.parent == corrected
        read = list(_read(file, saved, names))
        for drawing in read:
            ids, name = drawing.ids, _PREFIX.sub("", unquote(drawing.name))
            if name not in names:
                raise InputError(f"{file}: the sample has no frame called {drawing.name!r}")
            if name not in drafts:
                continue
            images.check_size(file, ids, folder / "images" / f"{name}.png", drafts[name].shape)
            new = Correction(file, ids, _is_untouched(drawing, drafts[name]), len(read) > 1)
            if new.unchanged and not (saved or drawing.checked):
                continue
            if not _alike(found.setdefault(name, new).ids, ids, rough=False):
                raise InputError(f"{found[name].file} and {file}: two corrections of frame {name}")
            if file.suffix.lower() == ".png":
                _check_painting(new, drafts[name])
    _check_instances(found, drafts)
    return found


def _files(folder: Path) -> list[Path]:
    paths = folder.iterdir() if folder.is_dir() else ()
    return sorted(path for path in paths if not path.name.startswith((".", "__")))


def _read(file: Path, saved: bool, names: set[str]) -> Iterator[Drawing]:
    suffix, is_draft = file.suffix.lower(), file.parent.name == "draft" and file.stem in names
    if suffix == ".json" and file.name != MANIFEST:
        if saved or file.stem in (*names, "draft"):
            yield from read_annotations(file)
    elif suffix in (".png", ".jpg", ".jpeg"):
        if saved or is_draft:
            yield Drawing(file.stem, read_png(file))
    elif file.name == "images" and any(file.parent.glob("*.json")):
        return  # Label Studio's export, unpacked.
    elif saved and (file.is_dir() or suffix == ".zip"):
        raise InputError(f"{file}: put the masks or the JSON file straight into {file.parent}")
    elif saved and file.stem in names and not any(file.parent.glob(f"{file.stem}.[pP][nN][gG]")):
        raise InputError(f"{file}: export it as {file.stem}.png")


def _is_untouched(drawing: Drawing, draft: LabelImage) -> bool:
    if _alike(drawing.ids, draft, drawing.rough):
        return True
    return drawing.rough and _alike(drawing.ids, as_drawn(draft), rough=True)


def _alike(ids: LabelImage, other: LabelImage, rough: bool) -> bool:
    """Return whether two label images hold the same masks, whatever their ids."""
    compared = ~dilate(edges(other), 1) if rough else np.ones(ids.shape, bool)
    touching = overlaps(ids[compared], other[compared]) > 0
    one_to_one = max(touching.sum(axis=0).max(), touching.sum(axis=1).max()) <= 1
    return bool(one_to_one and not touching[0, 1:].any() and not touching[1:, 0].any())


def _check_painting(given: Correction, draft: LabelImage) -> None:
    def slivers(ids: LabelImage) -> int:
        return len(present(ids)) - len(present(ids * ~edges(ids)))

    if slivers(given.ids) > slivers(draft) + _SLIVERS:
        raise InputError(f"{given.file}: its edges are blended; paint with no anti-aliasing")
    areas = np.bincount(given.ids[draft == 0], minlength=1)
    if areas.argmax():
        raise InputError(f"{given.file}: its background must be 0, black or transparent")


def _check_instances(found: dict[str, Correction], drafts: dict[str, LabelImage]) -> None:
    drafted = sum(len(present(drafts[name])) for name in found)
    if found and drafted >= 3 * len(found) and all(c.ids.max() == 1 for c in found.values()):
        file = next(iter(found.values())).file
        raise InputError(
            f"{file}: all objects are one; save a mask for each object, not each class"
        )
