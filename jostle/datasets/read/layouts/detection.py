"""Tell a folder's layout, and find the sequences in a tree of folders."""

import os
from collections import deque
from collections.abc import Collection
from pathlib import Path

from natsort import natsorted

from jostle.core.errors import InputError
from jostle.datasets import images
from jostle.datasets.read.layouts.frames import FolderLayout, LabelImages
from jostle.datasets.read.layouts.osd_ocid import Ocid, Osd
from jostle.datasets.read.layouts.pushing import Pushing
from jostle.storage.zarr import groups

MAX_FOLDERS = 20_000


def layout_of(path: Path) -> FolderLayout:
    if layout := _recognised(path):
        return layout
    first = sequences_in(path)[0]
    raise InputError(f"{path}: holds sequences; give one of them, such as {path / first}")


def sequences_in(root: Path) -> list[Path]:
    """List a tree's sequences relative to `root`, in natural order: `.` if that is one itself."""
    if found := [below for below, is_sequence in walk(root) if is_sequence]:
        return found
    raise InputError(
        f"{root}: no frames here or below; a frames folder has camera.json, color/ and depth/"
    )


def walk(root: Path) -> list[tuple[Path, bool]]:
    """List a tree's folders relative to `root`, in natural order, and whether each is a sequence.

    Links are followed once. Neither a sequence nor a store is entered.
    """
    found, waiting, seen = [], deque([Path()]), set()
    while waiting:
        if (real := (root / (below := waiting.popleft())).resolve()) in seen:
            continue
        seen.add(real)
        is_sequence = _recognised(root / below) is not None
        found.append((below, is_sequence))
        if not is_sequence and not groups.is_group(root / below):
            names = set(groups.children(root / below)) - {"lost+found"}
            waiting.extend(below / name for name in sorted(names))
        if len(seen) + len(waiting) > MAX_FOLDERS:
            raise InputError(f"{root}: over {MAX_FOLDERS} folders; give those that hold frames")
    return natsorted(found, key=lambda each: each[0].parts)


def joined(below: Path) -> str:
    """Name a tree's sequence as an episode."""
    return "-".join(below.parts)


def label_layout(folder: Path, wanted: Collection[str] = ()) -> FolderLayout:
    """Find a folder's labels. Its own images come first if any has a `wanted` name."""
    layout = _recognised(folder)
    if layout and layout.labels() and not images.list_images(folder).keys() & set(wanted):
        return layout
    if folder.name.casefold() == "label":
        above = _recognised(folder.absolute().parent)
        if isinstance(above, Ocid) and above.ground:
            return above
    return LabelImages(folder)


def _recognised(path: Path) -> FolderLayout | None:
    if not path.is_dir():
        raise InputError(f"{path}: no such folder")
    with os.scandir(path) as entries:
        is_folder = {entry.name.casefold(): entry.is_dir() for entry in entries}
    folders = {name for name in is_folder if is_folder[name]}
    if "color" in folders:
        return FolderLayout(path)
    if folders & set(Osd.folders.values()):
        return Osd(path)
    if "rgb" in folders:
        return Ocid(path)
    for name in is_folder.keys() - folders:
        if name.startswith("label-final") or (name.startswith("meta") and name.endswith(".mat")):
            return Pushing(path)
    # A frames folder that lacks something. Reading it will say what.
    incomplete = "camera.json" in is_folder or folders & {"depth", "label"}
    return FolderLayout(path) if incomplete else None
