"""The checks that every frame from outside goes through: see docs/formats.md, "Checks"."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Calibration, Check, Frame
from jostle.vision.checks import geometry, registration
from jostle.vision.checks.edges import Edges
from jostle.vision.table import with_table

_RUNS, _RUN = 4, 4
"""A long sequence is judged by so many runs of so many neighbouring frames."""
_MIN_FAULTY, _MIN_LATE = 1 / 3, 1 / 8
"""A fault counts if it shows in this share of the frames. One of the camera or of its files shows
in many; an arm or a flash may spoil one."""


def sampled[T](sequence: Sequence[T]) -> list[T]:
    """Pick those frames of a sequence, or their names, that `check_frames` examines."""
    if len(sequence) <= _RUNS * _RUN:
        return list(sequence)
    starts = np.linspace(0, len(sequence) - _RUN, _RUNS).round().astype(int)
    return [sequence[start + step] for start in starts for step in range(_RUN)]


def check_frames(
    frames: Sequence[Frame], names: Sequence[str] | None = None, *, skippable: bool = True
) -> None:
    """Raise an `InputError` that names the cause, if these frames are plausible but wrong.

    They are of one size, from one camera, and in order. One frame will do, except for timing.
    A driver's frames are not `skippable`: their user has nowhere to write `skip_checks`.
    """
    names = sampled(names or [str(index) for index in range(len(frames))])
    frames = list(map(with_table, sampled(frames)))
    for check, cause in _faults(frames, names):
        if check not in frames[0].calibration.skip_checks:
            hint = f""". If the frames are right, add "{check}" to the camera's skip_checks"""
            raise InputError(cause + hint if skippable else cause)


def shows_alignment(frame: Frame) -> bool:
    """Say whether depth is seen to lie on colour. A bare table passes the checks, but not this."""
    return registration.fit(Edges.of(frame)) > registration.CLEAR_FIT


def best_aligned(colors: Sequence[Array], depth: Array) -> Array:
    """Pick the first of these colour images, unless the depth fits another clearly better."""

    def fit(color: Array) -> float:
        if color.shape[:2] != depth.shape:
            return -1.0
        return registration.fit(Edges.of(Frame(color, depth, Calibration(1, 1, 0, 0))))

    fits = np.array([fit(color) for color in colors])
    fits[0] += registration.CLEAR_FIT / 4
    return colors[int(fits.argmax())]


def _faults(frames: Sequence[Frame], names: Sequence[str]) -> Iterator[tuple[Check, str]]:
    """Yield each failed check with its message, a cause before the faults that it also shows as."""
    camera, (height, width) = frames[0].calibration, frames[0].depth.shape
    if size := geometry.other_size(frames[0]):
        yield (
            "intrinsics",
            f"the intrinsics seem to be for images of {size}, but these are {width}x{height} "
            f"(cx, cy are {camera.cx:g}, {camera.cy:g}); give fx, fy, cx and cy for this size",
        )
    edges = [Edges.of(frame) for frame in frames]
    if scene := _common(edges, lambda each: geometry.wrong_scale(each.frame)):
        yield (
            "depth_scale",
            f"the depth unit seems wrong, since it puts the scene {scene}; depth_scale is "
            "metres a unit: 0.001 for most cameras, 0.00025 for an L515 and 0.0001 for a D405",
        )
    if how := _common(edges, registration.misalignment):
        yield (
            "alignment",
            f"depth is not aligned to colour: {how}; register it to the colour camera, as "
            "RealSense's align and ROS's aligned_depth_to_color do",
        )
    colors = [registration.matching_color(edges, index) for index in range(len(edges))]
    pairs = [(depth, color) for depth, color in enumerate(colors) if color is not None]
    late = [(depth, color) for depth, color in pairs if depth != color]
    if late and len(late) >= _MIN_LATE * len(pairs):
        depth, color = late[0]
        yield (
            "timing",
            f"depth is {'late' if color < depth else 'early'}, out of step with colour: that "
            f"of frame {names[depth]} shows the scene of frame {names[color]}; pair the images "
            "by their timestamps, and drop a camera's queued frames before saving one",
        )
    if _common(edges, lambda each: geometry.lacks_support(each.frame)):
        yield (
            "support",
            "the table has no depth, only the objects have: it was cut out, or is too dark or "
            "clear for the sensor; give the whole depth image, or cover the table with a mat",
        )


def _common[T](edges: Sequence[Edges], fault: Callable[[Edges], T | None]) -> T | None:
    """Give the first finding, if enough of the frames have one."""
    found = list(filter(None, map(fault, edges)))
    return found[0] if len(found) >= _MIN_FAULTY * len(edges) else None
