"""Sequences whose items are made when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import overload

import numpy as np


class LazySequence[T](Sequence[T]):
    """A sequence that calls `read` with an index at each access, and keeps nothing.

    A slice of it is lazy too. Two accesses give equal items, but not the same object.
    It can be pickled if `read` can.
    """

    def __init__(self, length: int, read: Callable[[int], T]) -> None:
        self._indices = range(length)
        self._read = read

    def __len__(self) -> int:
        return len(self._indices)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> LazySequence[T]: ...
    def __getitem__(self, index: int | slice) -> T | LazySequence[T]:
        if isinstance(index, slice):
            return mapped(self._read, self._indices[index])
        return self._read(self._indices[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._read, self._indices)


def mapped[T, Result](function: Callable[[T], Result], items: Sequence[T]) -> LazySequence[Result]:
    """Apply a function to an item of a sequence whenever that item is asked for."""
    return LazySequence(len(items), partial(_applied, function, items))


def _applied[T, Result](function: Callable[[T], Result], items: Sequence[T], index: int) -> Result:
    return function(items[index])


def spread[T](items: Sequence[T], count: int) -> list[T]:
    """Pick up to `count` items, evenly spaced from the first to the last."""
    positions = np.linspace(0, len(items) - 1, min(count, len(items))).round().astype(int)
    return [items[position] for position in positions.tolist()]
