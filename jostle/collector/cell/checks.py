"""What `jostle doctor` asks of the cell. Each says what it found, or raises how to mend it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

import numpy as np

from jostle.collector.calibration.saved import Saved
from jostle.collector.cell.claim import claimed
from jostle.collector.cell.dry_run import motionless_cell
from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.errors import ArmLost, CameraError, InputError, MotionError, UserStop
from jostle.core.transforms import apply
from jostle.robot.deadlines import within
from jostle.robot.heightmap import ClearTable
from jostle.robot.motion import from_above, plan_all, posture_of, to_park
from jostle.robot.settings import RobotSettings
from jostle.vision.checks.frames import check_frames, shows_alignment

_MIN_REACHED, _MIN_SEEN = 0.85, 0.9
_PUSHING_HEIGHT, _CARRYING_HEIGHT = 0.03, 0.35


def camera(settings: CollectorSettings) -> str:
    if (driver := settings.camera) is None:
        return "simulated"
    seconds = settings.robot.deadlines.camera
    late = CameraError(f"it did not answer in {seconds:g} s")
    with _with_remedy("plug it straight into a USB 3 port", settings), driver.open() as device:
        within(seconds, device.reconnect, late)
        frame = within(seconds, device.capture, late).checked()
    if (share := (frame.depth > 0).mean()) < 0.3:
        raise InputError(
            f"only {share:.0%} of its pixels have depth: aim it at the table, 0.6 to 1 m away"
        )
    check_frames([frame], skippable=False)
    height, width = frame.depth.shape
    found = f"{driver.type} {driver.name}, {width}x{height}"
    found += f", with depth at {share:.0%} of its pixels"
    if shows_alignment(frame):
        return f"{found}, aligned to colour"
    return f"{found}; to check that it is aligned to colour, put a few objects in view"


def arm(settings: CollectorSettings) -> str:
    if (driver := settings.arm) is None:
        return "simulated"
    robot, seconds = settings.robot, settings.robot.deadlines.arm
    remedy = "check the address and the cable, unlock the arm, and release its stop button"
    with _with_remedy(remedy, settings), driver.open(robot) as (device, gripper):
        late = ArmLost(f"it did not answer in {seconds:g} s")
        joints, width = within(seconds, lambda: (device.joints(), gripper.width()), late)
    x, y, z = robot.over_table().body.tips(joints) + np.array([0, 0, robot.table_height])
    return (
        f"{driver.type} {driver.name}, with the fingertips at ({x:.3f}, {y:.3f}, {z:.3f}) and "
        f"{1000 * width:.0f} mm apart"
    )


def saved_calibration(settings: CollectorSettings) -> str:
    if settings.arm is None:
        return "simulated"
    return f"{Saved.checked_age(settings):.0f} days old"


def calibration(settings: CollectorSettings) -> str:
    """Check the calibration, and that the camera has not moved and sees where objects will be."""
    age = saved_calibration(settings)
    with motionless_cell(settings) as devices:
        frame = devices.camera.capture()
    spots = _grid(settings.over_table().kept_area, 15, 0.0)
    spots = apply(frame.calibration.T_camera_world, spots)
    shares = frame.calibration.project(spots) / frame.depth.shape[::-1]
    seen = ((np.abs(shares - 0.5) < 0.5).all(axis=1) & (spots[:, 2] > 0)).mean()
    if seen < _MIN_SEEN and settings.reset.by == "robot":
        raise InputError(
            f"the camera sees {seen:.0%} of the pile's and the supply's areas: move it back and "
            "calibrate again, or make collector.robot.workspace smaller"
        )
    return f"{age}, and true to the table; the camera sees {seen:.0%} of the objects' area"


def reach(settings: CollectorSettings) -> str:
    """Check that the fingers reach the objects' area on a clear table, by the settings alone."""
    settings = settings.over_table()
    robot = settings.robot
    if not robot.body.within_limits(posture_of(to_park(robot), robot.body)):
        raise InputError("the arm cannot point down at collector.robot.park: move it nearer")
    if robot.confined and robot.workspace.high[2] < _CARRYING_HEIGHT:
        raise InputError(
            f"objects are carried inside the workspace: raise its top to {_CARRYING_HEIGHT} m over "
            "the table, or more"
        )
    refusals = [_refusal(spot, robot) for spot in _grid(settings.kept_area, 6, _PUSHING_HEIGHT)]
    if (share := refusals.count(None) / len(refusals)) < _MIN_REACHED:
        raise InputError(
            f"the fingers reach {share:.0%} of the objects' area; mostly, "
            f"{max(filter(None, refusals), key=refusals.count)}: change collector.robot.workspace, "
            "park or keep_out"
        )
    return f"the fingers reach {share:.0%} of the objects' area from the park"


@contextmanager
def _with_remedy(remedy: str, settings: CollectorSettings) -> Iterator[None]:
    with claimed(settings.cell_name, "robot-0"):
        try:
            yield
        except (ArmLost, CameraError, UserStop) as error:
            raise InputError(f"{str(error).rstrip('.')}; {remedy}") from error


def _grid(area: Box, count: int, height: float) -> Array:
    """Return the middles of `count` by `count` cells of the area."""
    xs, ys = np.linspace(area.low[:2], area.high[:2], 2 * count + 1)[1::2].T
    return np.array(list(product(xs, ys, [height])))


def _refusal(spot: Array, robot: RobotSettings) -> str | None:
    moves = [from_above(np.append(spot[:2], height), 0.0, 0.0) for height in (0.15, spot[2])]
    try:
        plan_all(posture_of(to_park(robot), robot.body), moves, ClearTable(robot.keep_out), robot)
    except MotionError as error:
        return str(error)
    return None
