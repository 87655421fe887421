"""What Jostle relies on in any driver, as checks for a driver's own tests: see docs/drivers.md."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from math import dist

import numpy as np

from jostle.robot.devices import Arm, Camera, Gripper, Trajectory
from jostle.robot.heightmap import ClearTable
from jostle.robot.motion import is_at, plan, to_park
from jostle.robot.settings import RobotSettings

_TRAVEL, _NEAR = 0.04, 0.002
_STILL = 0.002
"""A joint that turns by fewer radians than this is still."""


def check_arm(arm: Arm, gripper: Gripper, robot: RobotSettings) -> None:
    """Check an arm and gripper. The arm, parked with empty fingers, moves 4 cm down and back."""
    robot = robot.over_table()
    body, park = robot.body, replace(to_park(robot), slow=True)
    below = replace(park, position=park.position - (0, 0, _TRAVEL))
    _require(is_at(arm.joints(), park, body), "the arm must start at its park")

    def way(back: bool) -> Trajectory:
        return plan(arm.joints(), park if back else below, ClearTable(robot.keep_out), robot)

    def stays() -> bool:
        before = arm.joints()
        gripper.move(gripper.width())  # A simulator's clock runs only during a call.
        time.sleep(0.2)
        return bool(np.abs(arm.joints() - before).max() < _STILL)

    for width in (0.06, 0.02, 0.0):
        gripper.move(width)
        _require(abs(gripper.width() - width) < _NEAR, "move returns with the fingers at its width")
    gripper.move(0.02)
    for _ in range(2):
        gripper.grasp()
        _require(gripper.width() < 0.0005, "grasp closes empty fingers, however often it is called")
    gripper.move(0.01)
    _require(abs(gripper.width() - 0.01) < _NEAR, "move opens the fingers after a grasp")

    arm.stop()
    arm.recover()
    _require(is_at(arm.joints(), park, body) and stays(), "stop and recover move nothing")
    _require(arm.follow(way(back=False)) is True, "follow returns True, even after a stop")
    _require(dist(body.tips(arm.joints()), below.position) < _NEAR, "follow returns at the end")
    _require(stays(), "follow returns with the arm at rest")

    slowly, start = way(back=True), body.tips(arm.joints())
    slowly = replace(slowly, times=slowly.times * 30 / slowly.times[-1])
    with ThreadPoolExecutor(1) as pool:
        arrived = pool.submit(arm.follow, slowly)
        try:
            while dist(body.tips(arm.joints()), start) < _NEAR / 2 and not arrived.done():
                wait([arrived], 0.002)
        finally:
            arm.stop()
        _require(arrived.result() is False, "stop, from another thread, makes follow return False")
    _require(dist(body.tips(arm.joints()), start) < 0.7 * _TRAVEL, "stop ends the motion at once")
    _require(stays(), "a stopped motion does not go on")
    _require(arm.follow(way(back=True)), "the arm goes on from where it was stopped")
    gripper.move(0.0)


def check_camera(camera: Camera) -> None:
    """Check a camera, which must face a still scene between 0.2 and 3 m away."""
    camera.reconnect()
    began = time.time()
    first = camera.capture().cleaned()
    kept, lens, (height, width) = first.depth.copy(), first.calibration, first.depth.shape
    _require(first.time is not None and first.time >= began, "a frame is newer than its call")
    _require(0.2 < np.median(kept[kept > 0]) < 3, "depth is in metres")
    _require(
        np.allclose(lens.depth_from_units(lens.depth_to_units(kept)), kept, atol=1e-6),
        "depth is in whole units of depth_scale",
    )
    _require(0 < lens.cx < width and 0 < lens.cy < height, "the intrinsics are this image's")
    more = camera.exposures(2)
    _require([each.shape for each in more] == [kept.shape] * 2, "exposures gives depth images")
    camera.reconnect()
    second = camera.capture().cleaned()
    _require(np.array_equal(first.depth, kept), "a frame keeps its pixels after later calls")
    same = (getattr(lens, k) == getattr(second.calibration, k) for k in ("fx", "fy", "cx", "cy"))
    _require(all(same) and second.depth.shape == kept.shape, "reconnect keeps the intrinsics")
    _require(np.median(np.abs(second.depth - kept)) < 0.02, "a still scene keeps its depth")


def _require(holds: object, promise: str) -> None:
    if not holds:
        raise AssertionError(f"broken: {promise}")
