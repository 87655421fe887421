"""Calibration by a board in the fingers, or by one tag on the table."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from jostle.collector.calibration.saved import CalibrationRecord, devices_of
from jostle.collector.calibration.tour import Tour
from jostle.collector.cell_picture import CellPicture
from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.core.progress import Progress, silent
from jostle.core.transforms import apply
from jostle.robot.body import Body
from jostle.robot.devices import Devices
from jostle.storage.records import CameraRecord
from jostle.vision import markers
from jostle.vision.hand_eye import solve
from jostle.vision.table import find_table
from jostle.vision.viewpoint import Viewpoint, heights_in

_TABLE_ERROR_M = 0.01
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
    """`wait_for` gives a person a thing to do. With none, the card is between the fingers already.

    It ends parked, with the card let go. After a fault, nothing more moves.
    """
    over_table, gripper = settings.over_table(), devices.gripper
    devices.camera.reconnect()
    devices.camera.capture()  # Before anything moves.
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
    return _result("board", found.T_world_camera, figures, frames, devices, settings)


def by_tag(devices: Devices, settings: CollectorSettings) -> Result:
    """The table's plane gives the height and the tilt, and the tag the rest. Nothing moves."""
    if (tag := settings.calibration.tag) is None:
        raise InputError("collector.calibration.tag: give the centre of the tag, and its yaw")
    devices.camera.reconnect()
    frames = [devices.camera.capture().checked() for _ in range(2)]
    if (table := find_table(frames[0])) is None:
        raise InputError("the camera's depth shows no table")
    if (pixels := markers.find_tag(frames[0].color)) is None:
        raise InputError("the camera does not see the tag: it must lie flat, lit and uncovered")
    pose = markers.pose_by_tag(
        pixels, frames[0].calibration, table.T_table_camera, np.array(tag.centre), tag.yaw
    )
    _check_hand(frames[0], pose, settings.over_table().robot.body, devices.arm.joints())
    return _result("tag", pose, {}, frames, devices, settings)


def _check_hand(frame: Frame, T_world_camera: Array, body: Body, joints: Array) -> None:
    """A tag that is not where the settings say would otherwise go unnoticed."""
    hand = body.hand(0.0).moved(body.pose(joints))
    inner = hand.radii >= 0.03
    centres = apply(np.linalg.inv(T_world_camera), hand.centres[inner])
    pixels = np.rint(frame.calibration.project(centres)).astype(int)
    in_view = ((pixels >= 0) & (pixels < frame.depth.shape[::-1])).all(axis=1) & (centres[:, 2] > 0)
    depths = frame.depth[pixels[in_view, 1], pixels[in_view, 0]]
    before = centres[in_view, 2] - depths
    if ((before > -0.02) & (before < 0.2) & (depths > 0)).sum() < 0.85 * len(centres):
        raise InputError(
            "the camera does not see the hand where the tag puts it: guide the hand into full "
            "view, low over the table, and check collector.calibration.tag and table_height"
        )


def _result(
    method: Literal["board", "tag"],
    T_world_camera: Array,
    figures: dict[str, float],
    frames: list[Frame],
    devices: Devices,
    settings: CollectorSettings,
) -> Result:
    """With the table's plane, which must be where the settings say."""
    height, over_table = settings.robot.table_height, settings.over_table()
    workspace = over_table.robot.workspace
    camera = replace(frames[0].calibration, T_world_camera=T_world_camera)
    plane = Viewpoint.of(replace(frames[0], calibration=camera), workspace).plane
    corners = heights_in(workspace, plane)
    if np.isnan(plane).any():
        raise InputError("the camera sees too little bare table in the workspace")
    if np.abs(corners).max() > _TABLE_ERROR_M:
        raise InputError(
            f"the camera sees the table at z = {height + corners.min():.3f} to "
            f"{height + corners.max():.3f}, and table_height is {height:g}: measure it again, "
            "level the table, or tune the depth with the camera's own tool"
        )
    x, y, _ = np.add(workspace.low, workspace.high) / 2
    record = CalibrationRecord(
        created=time.time(),
        method=method,
        devices=devices_of(settings),
        size=frames[0].depth.shape[::-1],
        camera=CameraRecord.of(camera.raised(height)),
        table_height=height,
        table_point=(x, y, height + plane @ (x, y, 1)),
        table_slope=tuple(plane[:2]),
        figures=figures,
    )
    frames = [replace(frame, calibration=record.over_table()) for frame in frames]
    view, again = (Viewpoint.of(frame, workspace) for frame in frames)
    if not view.is_surely(again):
        raise InputError(
            "the table is too plain to show a knocked camera: stick a dozen short strips of tape, "
            "of another colour and turned every way, all over the camera's view"
        )
    picture = CellPicture(frames[0], over_table)
    picture.draw_robot(devices.arm.joints(), devices.gripper.width())
    return Result(record, replace(view, has_pattern=True), picture.image)
