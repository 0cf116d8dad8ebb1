"""Work through a long problem in windows, which bounds memory and lets cores share the work."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from codebook_core.spreading import spread

Result = TypeVar("Result")


def in_windows(
    function: Callable[[slice, slice], Result], frames: int, length: int, overlap: int = 0
) -> Iterator[Result]:
    """`function` gets a window with its overlaps, and the part of that window that is its own."""

    def one(start: int) -> Result:
        first, last = max(start - overlap, 0), min(start + length + overlap, frames)
        return function(slice(first, last), slice(start - first, start - first + length))

    return spread(one, range(0, frames, length), frames)
