"""Calibration by a board in the fingers, or by one tag on the table."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from jostle.collector.calibration.depth_scale import board_correction, tag_correction
from jostle.collector.calibration.saved import CalibrationRecord, devices_of
from jostle.collector.calibration.tour import Tour
from jostle.collector.cell.picture import CellPicture
from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.errors import InputError
from jostle.core.frame import Calibration, Frame
from jostle.core.progress import Progress, silent
from jostle.core.transforms import apply
from jostle.grasping.contacts import TIP
from jostle.robot.adjusted_camera import with_depth_scaled
from jostle.robot.body import Body
from jostle.robot.devices import Devices
from jostle.robot.unknown_space import shadows, silhouette
from jostle.storage.records import CameraRecord
from jostle.vision import markers
from jostle.vision.hand_eye import solve
from jostle.vision.points import world_points
from jostle.vision.table import Table, find_table
from jostle.vision.viewpoint import Viewpoint, heights_in

_TABLE_LOWER_M, _TOUCH_M = 0.012, 0.004
_ON_HAND_M = -0.019, 0.005
"""The hand is seen within these distances of its spheres: it lies up to 15 mm inside them."""
_CARD_OPENING = 0.015


@dataclass(frozen=True, eq=False)
class Result:
    record: CalibrationRecord
    view: Viewpoint
    picture: Array


def by_board(
    devices: Devices,
    settings: CollectorSettings,
    wait_for: Callable[[str], None] | None = None,
    progress: Progress = silent,
) -> Result:
    """Calibrate by the board. Without `wait_for` to ask a person, the card must be in place.

    It ends parked, with the card let go. After a fault, nothing more moves.
    """
    over_table, gripper = settings.over_table(), devices.gripper
    _first_frames(devices)
    devices.arm.recover()
    if wait_for:
        gripper.move(_CARD_OPENING)
        wait_for("Hold the card by its far edge, with its tab between the fingers. They will close")
    gripper.grasp()
    if wait_for:
        wait_for("Step out of the arm's reach. It will move")
    tour = Tour(devices, over_table.robot, over_table.kept_area)
    unseen: InputError | None = None
    try:
        tour.run(settings.calibration.poses, progress)
    except InputError as error:
        unseen = error
    tour.park()
    frames = [devices.camera.capture().checked() for _ in range(2)]
    if wait_for:
        wait_for("The arm has finished. The fingers will open, and drop the card")
    gripper.move(_CARD_OPENING)
    if unseen:
        raise unseen
    found, figures = solve(tour.sightings, frames[0].calibration)
    # The fit rests on colour and the arm's travel alone, so it can judge the depth.
    distances = [found.in_camera(seen)[:, 2] for seen in tour.sightings]
    factor = board_correction(distances, tour.depths)
    return _result("board", found.T_world_camera, figures, frames, devices, settings, factor)


def by_tag(devices: Devices, settings: CollectorSettings) -> Result:
    """Calibrate with no motion: the table's plane gives height and tilt, and the tag the rest."""
    if (tag := settings.calibration.tag) is None:
        raise InputError("collector.calibration.tag: give the centre of the tag, and its yaw")
    frames, table = _first_frames(devices)
    if (pixels := markers.find_tag(frames[0].color)) is None:
        raise InputError("the camera does not see the tag: it must lie flat, lit and uncovered")
    camera, T_table_camera = frames[0].calibration, table.T_table_camera.copy()
    factor = tag_correction(markers.tag_side(pixels, camera, T_table_camera), tag.side)
    T_table_camera[:3, 3] *= factor
    pose = markers.pose_by_tag(pixels, camera, T_table_camera, np.array(tag.centre), tag.yaw)
    placed = replace(frames[0], calibration=replace(camera, T_world_camera=pose))
    body = settings.over_table().robot.body
    _check_hand(with_depth_scaled(placed, factor), body, devices, np.array(tag.centre))
    return _result("tag", pose, {}, frames, devices, settings, factor)


def _first_frames(devices: Devices) -> tuple[list[Frame], Table]:
    """Take two frames, and refuse what can be refused before anything moves."""
    devices.camera.reconnect()
    frames = [devices.camera.capture().checked() for _ in range(2)]
    if (table := find_table(frames[0])) is None:
        raise InputError("the camera's depth shows no table")
    camera = replace(frames[0].calibration, T_world_camera=table.T_table_camera)
    _view_of(frames, camera, Box(low=(-0.3, -0.3, 0), high=(0.3, 0.3, 0.3)))
    return frames, table


def _view_of(frames: list[Frame], camera: Calibration, workspace: Box) -> Viewpoint:
    view, again = (Viewpoint.of(replace(frame, calibration=camera), workspace) for frame in frames)
    if not view.matches_pattern(again):
        raise InputError(
            "the table is too plain to show a knocked camera: stick a dozen short strips of tape, "
            "of another colour and turned every way, all over the camera's view"
        )
    return replace(view, has_pattern=True)


def _check_hand(frame: Frame, body: Body, devices: Devices, tag: Array) -> None:
    """Check that the hand is seen where it is. Nothing else shows a wrong table height or tag."""
    T_world_grasp, hand = body.pose(devices.arm.joints()), body.hand(devices.gripper.width())
    tips = T_world_grasp[:3, 3]
    height = float(apply(T_world_grasp, np.array([0, 0, TIP]))[2])
    if abs(height) > _TOUCH_M or T_world_grasp[2, 2] > -0.95 or np.hypot(*tips[:2] - tag) < 0.15:
        raise InputError(
            "rest the fingertips on the table, pointing down, in view and 15 cm or more from the "
            f"tag; by table_height they are now {1000 * height:.0f} mm above it"
        )
    points = world_points(frame)[frame.depth > 0]
    points = apply(np.linalg.inv(T_world_grasp), points[points[:, 2] > 0.012])
    points = points[(points[:, 2] > -0.1) & (np.hypot(*points[:, :2].T) < 0.18)]
    gaps = (cdist(points, hand.centres) - hand.radii).min(axis=1)
    low, high = np.quantile(gaps, (0.07, 0.93)) if len(gaps) > 60 else (-np.inf, np.inf)
    if low < _ON_HAND_M[0] or high > _ON_HAND_M[1]:
        raise InputError(
            "the camera does not see the hand where the tag puts it: clear the table, and check "
            "collector.calibration.tag"
        )


def _result(
    method: Literal["board", "tag"],
    T_world_camera: Array,
    figures: dict[str, float],
    frames: list[Frame],
    devices: Devices,
    settings: CollectorSettings,
    depth_factor: float | None,
) -> Result:
    """Complete a calibration with the table's plane, which must be where the settings say."""
    frames = [with_depth_scaled(frame, depth_factor or 1.0) for frame in frames]
    height, over_table = settings.robot.table_height, settings.over_table()
    workspace = over_table.robot.workspace
    camera = replace(frames[0].calibration, T_world_camera=T_world_camera)
    plane = Viewpoint.of(replace(frames[0], calibration=camera), workspace).plane
    corners = heights_in(workspace, plane)
    if np.isnan(plane).any():
        raise InputError("the camera sees too little bare table in the workspace")
    # Too high, and the fingers would use up their clearance. Too low, they only reach less deep.
    higher = max(settings.robot.clearance - 0.002, 0.003)
    if corners.max() > higher or corners.min() < -_TABLE_LOWER_M:
        seen = f"z = {height + corners.min():.3f} to {height + corners.max():.3f}"
        remedy = f"if a ruler agrees, set it to {height + corners.max() - 0.002:.3f}"
        if np.ptp(corners) > _TABLE_LOWER_M:
            remedy = "level the table, or tune the depth with the camera's own tool"
        raise InputError(
            f"the camera sees the table at {seen}, and table_height is {height:g}: {remedy}"
        )
    x, y, _ = workspace.centre
    record = CalibrationRecord(
        created=time.time(),
        method=method,
        devices=devices_of(settings),
        size=frames[0].depth.shape[::-1],
        camera=CameraRecord.of(camera.raised(height)),
        table_height=height,
        table_point=(x, y, height + plane @ (x, y, 1)),
        table_slope=tuple(plane[:2]),
        depth_correction=depth_factor,
        figures=figures,
    )
    frame = replace(frames[0], calibration=record.over_table())
    posture = devices.arm.joints(), devices.gripper.width()
    (picture := CellPicture(frame, over_table)).draw_robot(*posture)
    # The arm's holes are not the table's, and would hide a glass once the arm has moved away.
    arm = silhouette(over_table.robot.body.outline(*posture), frame)
    arm |= shadows(frame, arm & (frame.depth > 0))
    view = _view_of(frames, frame.calibration, workspace)
    return Result(record, replace(view, holes=view.holes & ~arm), picture.image)
