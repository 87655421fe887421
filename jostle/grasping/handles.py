"""A closer search for rings, for when one is asked for by name.

A handle is thin and often half hidden. The segmenter is apt to take it for an object of its own,
and the shape network to take it for a stick, or for a part of its mug.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from jostle.core.arrays import Mask
from jostle.core.transforms import apply
from jostle.grasping.objects import ObjectPart, SeenObject, fitted_part
from jostle.vision.masks import connected, dilate
from jostle.vision.shapes.solids import Tube
from jostle.vision.visibility import Visibility

_GAP = 0.025
"""A handle may be seen this far from its body, since where they meet may be hidden."""
_THICKEST_STICK = 0.03
_PROTRUSION = 0.005, 0.05
"""The end of a handle stands between these distances out from a cylinder's wall."""
_MIN_STUB_PX = 30


def with_handles(objects: list[SeenObject], view: Visibility) -> list[SeenObject]:
    objects = [
        replace(each, parts=[_bent(part, each, view) for part in each.parts]) for each in objects
    ]
    bodies = [each for each in objects if not _is_loose_handle(each)]
    for handle in [each for each in objects if each not in bodies]:
        gaps = [KDTree(body.seen).query(handle.seen)[0].min() for body in bodies]
        if min(gaps, default=np.inf) <= _GAP:
            nearest = int(np.argmin(gaps))
            bodies[nearest] = _joined(bodies[nearest], handle)
        else:
            bodies.append(handle)
    taken = np.logical_or.reduce([each.mask for each in bodies])
    return [_with_stubs(each, view.raised & (each.mask | ~taken), view) for each in bodies]


def _bent(part: ObjectPart, whole: SeenObject, view: Visibility) -> ObjectPart:
    """Refit as a ring a stick that no thin one fits: a ring seen edge-on looks like a stick."""
    solid = part.fit.shape.solid
    if part.kind == "stick" and isinstance(solid, Tube) and solid.radius > _THICKEST_STICK:
        return fitted_part("ring", part.mask, whole.shadow, view)
    return part


def _is_loose_handle(thing: SeenObject) -> bool:
    """Return whether the object is mostly a ring that does not go all the way round."""
    if not thing.parts or (main := max(thing.parts, key=lambda p: len(p.seen))).kind != "ring":
        return False
    x, y, _ = apply(np.linalg.inv(main.fit.shape.T_world_shape), main.seen).T
    angles = np.sort(np.arctan2(y, x))
    return bool(np.diff(angles, append=angles[0] + 2 * np.pi).max() > 1 or not main.fit.is_good)


def _joined(*things: SeenObject) -> SeenObject:
    return replace(
        things[0],
        mask=np.logical_or.reduce([each.mask for each in things]),
        shadow=np.logical_or.reduce([each.shadow for each in things]),
        seen=np.concatenate([each.seen for each in things]),
        hidden=np.concatenate([each.hidden for each in things]),
        parts=[part for each in things for part in each.parts],
    )


def _with_stubs(thing: SeenObject, pixels: Mask, view: Visibility) -> SeenObject:
    """Add as a handle whatever stands a little out from the side of a cylinder with no ring."""
    if any(part.kind == "ring" for part in thing.parts):
        return thing
    for body in (part for part in thing.parts if part.kind == "cylinder" and part.fit.is_good):
        tube, (low, high) = body.fit.shape.solid, _PROTRUSION
        assert isinstance(tube, Tube)
        x, y, z = apply(np.linalg.inv(body.fit.shape.T_world_shape), view.points[pixels]).T
        beyond = np.zeros(pixels.shape)
        beyond[pixels] = (np.hypot(x, y) - tube.radius) * (np.abs(z) < tube.height / 2 - low)
        islands = connected(beyond > low)
        for stub in (islands == each for each in np.unique(islands[dilate(body.mask, 4)]) if each):
            if stub.sum() >= _MIN_STUB_PX and 2 * low < beyond[stub].max() < high:
                part = fitted_part("ring", stub, shadow := thing.shadow | dilate(stub, 3), view)
                handle = replace(thing, mask=stub, seen=part.seen, hidden=part.hidden, parts=[part])
                thing = _joined(thing, replace(handle, shadow=shadow))
    return thing
