"""Sequences whose items are made when they are asked for."""

from collections.abc import Callable, Iterator, Sequence
from typing import overload


class LazySequence[T](Sequence[T]):
    """A sequence that calls `read` with an index at each access, and keeps nothing.

    A slice of it is lazy too. Two accesses give equal items, but not the same object.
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
            chosen = self._indices[index]
            return LazySequence(len(chosen), lambda position: self._read(chosen[position]))
        return self._read(self._indices[index])

    def __iter__(self) -> Iterator[T]:
        return map(self._read, self._indices)
