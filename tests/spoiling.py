"""Ways in which recorded frames go wrong while they still look right."""

import json
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.frame import Frame
from jostle.datasets.images import write_image, write_label
from jostle.storage.records import CameraRecord
from jostle.vision.points import pixel_rays


def from_aside(frame, metres=0.015):
    """With the depth that a lens so far to the left sees."""
    rows, columns = np.nonzero(frame.depth)
    readings = frame.depth[rows, columns]
    columns = np.rint(columns + frame.calibration.fx * metres / readings).astype(int)
    depth = np.full(np.add(frame.depth.shape, (0, 1)), np.inf, np.float32)
    np.minimum.at(depth, (rows, columns.clip(-1, frame.depth.shape[1])), readings)
    return replace(frame, depth=np.nan_to_num(depth[:, :-1], posinf=0))


def wider(frame, times=1.55):
    """With the depth of a lens whose field of view is so much wider."""
    centre = frame.calibration.cx, frame.calibration.cy
    warp, size = cv2.getRotationMatrix2D(centre, 0, 1 / times), frame.depth.shape[::-1]
    return replace(frame, depth=cv2.warpAffine(frame.depth, warp, size, flags=cv2.INTER_NEAREST))


def delayed(frames, by=1):
    """Each with the depth of so many frames before."""
    sources = np.clip(np.arange(len(frames)) - by, 0, len(frames) - 1)
    return [replace(f, depth=frames[i].depth) for f, i in zip(frames, sources, strict=True)]


def turned(frame, degrees):
    """As the camera would see it after turning about its own x, y and z axes. Its pose is lost."""
    camera = frame.calibration
    rays = pixel_rays(camera, frame.depth.shape) @ Rotation.from_rotvec(degrees, True).as_matrix().T
    sources = camera.project(rays).astype(np.float32)
    color = cv2.remap(frame.color, sources, None, cv2.INTER_LINEAR)
    depth = cv2.remap(frame.depth, sources, None, cv2.INTER_NEAREST) / rays[..., 2]
    return Frame(color, depth.astype(np.float32), replace(camera, T_world_camera=None))


def with_camera(frame, **fields):
    return replace(frame, calibration=replace(frame.calibration, **fields))


def write_folder(folder, frames, truth=None, **keys):
    """A frames folder, with these keys added to its camera.json."""
    for part in ("color", "depth", *["label"] * (truth is not None)):
        (folder / part).mkdir(parents=True)
    for index, frame in enumerate(frames):
        write_image(folder / f"color/{index}.png", frame.color)
        write_image(folder / f"depth/{index}.png", frame.calibration.depth_to_units(frame.depth))
        if truth is not None:
            write_label(folder / f"label/{index}.png", truth[index])
    camera = CameraRecord.of(frames[0].calibration).model_dump(mode="json")
    (folder / "camera.json").write_text(json.dumps(camera | keys))
    return folder
