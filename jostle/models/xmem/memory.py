"""XMem's working and long-term memory."""

from dataclasses import dataclass, fields
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.models.xmem.config import MemorySettings
from jostle.models.xmem.network import Encoded


def rows(maps: Tensor) -> Tensor:
    """Reshape (..., C, H, W) maps as (..., H * W, C)."""
    return maps.flatten(-2).transpose(-1, -2)


def similarity(key: Tensor, shrinkage: Tensor, query: Tensor, selection: Tensor) -> Tensor:
    """Give -shrinkage · Σ selection · (key - query)² / √C, of shape (..., queries, keys)."""
    weights = torch.cat([2 * query * selection, -selection], dim=-1)
    cross = weights @ torch.cat([key, key**2], dim=-1).transpose(-1, -2)
    cross = cross - (selection * query**2).sum(dim=-1, keepdim=True)
    return cross * (shrinkage.transpose(-1, -2) / key.shape[-1] ** 0.5)


@dataclass
class _Elements:
    """Each row is one memory element."""

    key: Tensor
    shrinkage: Tensor
    selection: Tensor
    value: Tensor
    """A row holds every object's value, side by side."""
    uses: Tensor
    """An element's uses are its summed affinity."""
    life: Tensor
    """An element's life is the number of readouts that it has lived through."""

    @classmethod
    def new(cls, key: Tensor, shrinkage: Tensor, selection: Tensor, value: Tensor) -> Self:
        uses = key.new_zeros(len(key))
        return cls(key, shrinkage, selection, value, uses, uses + 1e-7)

    def _columns(self) -> list[Tensor]:
        return [getattr(self, field.name) for field in fields(self)]

    def __len__(self) -> int:
        return len(self.key)

    def __getitem__(self, index: slice | Tensor) -> _Elements:
        return _Elements(*(column[index] for column in self._columns()))

    def __add__(self, other: _Elements) -> _Elements:
        return _Elements(*map(torch.cat, zip(self._columns(), other._columns(), strict=True)))

    def most_used(self, count: int) -> _Elements:
        return self[(self.uses / self.life).topk(min(count, len(self))).indices]


class Memory:
    """The memory serves one video. Its size is bounded however long that is."""

    def __init__(self, settings: MemorySettings, first: Encoded, value: Tensor) -> None:
        self._settings = settings
        self._elements = self._of_frame(first, value)
        """Long-term elements come first, then the working memory's frames, oldest first."""
        self._frame_size = len(self._elements)
        self.long_term_size = 0

    @property
    def working_frames(self) -> int:
        return (len(self._elements) - self.long_term_size) // self._frame_size

    def read(self, frame: Encoded) -> Tensor:
        """Read each object's (N, C, h, w) value from the elements most like each position."""
        elements = self._elements
        query, selection = rows(frame.key[0]), rows(frame.selection[0])
        scores = similarity(elements.key, elements.shrinkage, query, selection)
        best, index = scores.topk(min(self._settings.top_k, len(elements)), sorted=False)
        affinity = best.softmax(dim=-1)
        elements.uses.index_add_(0, index.flatten(), affinity.flatten())
        elements.life += 1
        readout = F.embedding_bag(index, elements.value, mode="sum", per_sample_weights=affinity)
        return readout.T.reshape(self._objects, -1, *frame.key.shape[2:])

    def add(self, frame: Encoded, value: Tensor) -> None:
        self._elements += self._of_frame(frame, value)
        if self.working_frames >= self._settings.most_frames:
            self._consolidate()

    def _of_frame(self, frame: Encoded, value: Tensor) -> _Elements:
        self._objects = len(value)
        maps = frame.key[0], frame.shrinkage[0], frame.selection[0], value.flatten(0, 1)
        return _Elements.new(*(rows(each).contiguous() for each in maps))

    def _consolidate(self) -> None:
        """Keep the first and the newest frames, and turn the rest into a few prototypes."""
        settings = self._settings
        long_term = self._elements[: self.long_term_size]
        working = self._elements[self.long_term_size :]
        newest = (settings.least_frames - 1) * self._frame_size
        old = working[self._frame_size : -newest]
        chosen = old.most_used(settings.prototypes)
        affinity = similarity(old.key, old.shrinkage, chosen.key, chosen.selection).softmax(dim=-1)
        prototypes = _Elements.new(
            chosen.key, affinity @ old.shrinkage, chosen.selection, affinity @ old.value
        )
        long_term = long_term.most_used(settings.long_term - settings.prototypes) + prototypes
        self.long_term_size = len(long_term)
        self._elements = long_term + working[: self._frame_size] + working[-newest:]
