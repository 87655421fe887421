"""A store's labelled frames for PyTorch, in the form that torchvision's detectors take."""

import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torchvision import tv_tensors

from jostle.api.reading import StoreReader, open_store
from jostle.core.arrays import Array, LabelImage
from jostle.core.errors import InputError
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split
from jostle.storage.screening import announce, check_old, is_unchecked
from jostle.storage.store import Store
from jostle.vision.blanking import Blanking, paint_over
from jostle.vision.masks import present
from jostle.vision.points import window_around

type Sample = tuple[torch.Tensor, dict[str, torch.Tensor]]


class Dataset(torch.utils.data.Dataset[Sample]):
    """A data set has every frame of a split, with the labels that the store has now.

    What is unsure is blanked out of the image and the depth, as in a COCO export. Without `blank`
    they are left alone, and the loss must leave out the target's `ignore`. An episode with old
    labels that fails the input checks is all unsure.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | StoreReader,
        split: Split = "train",
        transforms: Callable[..., Any] | None = None,
        blank: bool = True,
    ) -> None:
        reader = store if isinstance(store, StoreReader) else open_store(store)
        if not (names := reader.episodes(split)):
            raise InputError(f"{reader.path}: the split {split!r} has no labelled episode")
        opened = Store(reader.path)
        self._episodes = [LabeledEpisode.open(opened, name) for name in names]
        self._starts = np.cumsum([0, *map(len, self._episodes)])
        self.transforms, self.blank = transforms, blank
        self._refused: set[str] = set()
        for each in self._episodes:
            unchecked = is_unchecked(opened, each.name, each.labels)
            if unchecked and (refused := check_old(opened, each.name, each.labels)):
                self._refused.add(each.name)
                announce(each.name, refused.fault, lambda text: warnings.warn(text, stacklevel=4))

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, item: int) -> Sample:
        episode, index = self._find(item)
        labeled = episode.frame(index)
        if episode.name in self._refused:
            labeled.ids[:], labeled.unsure[:] = 0, True
        blanking = Blanking.of(labeled.ids, labeled.unsure)
        if self.blank:
            paint_over(labeled.frame, blanking.blank)
        color, depth = labeled.frame.color, labeled.frame.depth
        masks, boxes = _objects(blanking.ids)
        target = {
            "boxes": tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=depth.shape),
            "labels": torch.ones(len(boxes), dtype=torch.int64),
            "masks": tv_tensors.Mask(masks),
            # As masks, these follow crops and flips, are never blended, and escape colour jitter.
            "depth": tv_tensors.Mask(depth),
            "ignore": tv_tensors.Mask(blanking.blank.view(np.uint8)),
            "image_id": torch.tensor(range(len(self))[item]),
        }
        image = tv_tensors.Image(torch.from_numpy(color).permute(2, 0, 1))
        return self.transforms(image, target) if self.transforms else (image, target)

    def source(self, item: int) -> tuple[str, int]:
        """Return the name of an item's episode, and its frame's index there."""
        episode, index = self._find(item)
        return episode.name, index

    @staticmethod
    def collate(batch: Sequence[Sample]) -> tuple[list[Any], list[Any]]:
        """Batch items for `DataLoader` as lists of images and targets, whose sizes may differ."""
        return [image for image, _ in batch], [target for _, target in batch]

    def _find(self, item: int) -> tuple[LabeledEpisode, int]:
        item = range(len(self))[item]
        at = int(np.searchsorted(self._starts, item, side="right")) - 1
        return self._episodes[at], item - int(self._starts[at])


def _objects(ids: LabelImage) -> tuple[Array, Array]:
    """Make (N, H, W) uint8 masks, and (N, 4) boxes whose right and bottom lie just outside."""
    labels = present(ids)
    masks = (ids == np.array(labels, ids.dtype)[:, None, None]).view(np.uint8)
    windows = (window_around(mask, 0) for mask in masks)
    boxes = [(across.start, down.start, across.stop, down.stop) for down, across in windows]
    return masks, np.array(boxes, np.float32).reshape(-1, 4)
