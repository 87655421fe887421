"""`jostle calibrate`: open the cell, real or simulated, calibrate it, and say how that went."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.collector.calibration import saved
from jostle.collector.calibration.methods import Result, by_board, by_tag
from jostle.collector.cell.claim import claimed
from jostle.collector.cell.opening import real_devices
from jostle.collector.settings import CollectorSettings
from jostle.core.progress import Progress, silent
from jostle.grasping.contacts import TIP
from jostle.robot.deadlines import Stopwatch, with_deadlines
from jostle.robot.devices import Devices
from jostle.robot.motion import from_above, posture_of


def calibrate(
    settings: CollectorSettings,
    tag: bool = False,
    wait_for: Callable[[str], None] | None = None,
    progress: Progress = silent,
) -> saved.CalibrationRecord:
    """Calibrate the cell. A calibration that is refused leaves the last one as it was."""
    method = by_tag if tag else partial(by_board, wait_for=wait_for, progress=progress)
    if settings.arm is None:
        return _rehearsed(settings, tag, method)
    folder = settings.calibration.folder
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryFile(dir=folder),  # So that it is known to be writable beforehand.
        claimed(settings.cell_name, "run"),
        claimed(settings.cell_name, "robot-0"),
        real_devices(settings) as devices,
    ):
        devices = with_deadlines(devices, settings.robot.deadlines, lambda: tag, Stopwatch())
        result = method(devices, settings)
        saved.save(folder, result.record, result.view, result.picture)
    return result.record


def _rehearsed(
    settings: CollectorSettings, tag: bool, method: Callable[[Devices, CollectorSettings], Result]
) -> saved.CalibrationRecord:
    """Calibrate a simulated cell, and add the error against the truth to the record's figures."""
    from jostle.sim import prints
    from jostle.sim.cell import simulated_cell

    robot, rng = settings.robot.over_table(), np.random.default_rng(settings.seed)
    with simulated_cell(settings.sim, robot, rng, lambda *_: []) as cell:
        if not tag:
            prints.hold_board(cell, robot.body, rng)
        elif place := settings.calibration.tag:
            prints.lay_tag(cell, place.centre, place.yaw)
            # The fingertips rest beside the tag as the camera sees it, so as not to hide it.
            middle = robot.workspace.centre[:2]
            aside = 0.2 * cell.camera.T_world_camera[:2, 0]
            spot = place.centre + aside * np.copysign(1, aside @ (middle - place.centre))
            cell.arm.put(posture_of(from_above(np.append(spot, TIP), 0.0, 0.0), robot.body))
        devices = replace(cell.devices, camera=prints.without_pose(cell.camera))
        record = method(devices, settings).record
    found = record.camera.calibration().raised(-settings.robot.table_height).T_world_camera
    error = np.linalg.inv(cell.camera.T_world_camera) @ np.array(found)
    truth = {
        "true_error_mm": float(1000 * np.linalg.norm(error[:3, 3])),
        "true_error_degrees": float(np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude())),
    }
    return record.model_copy(update={"figures": record.figures | truth})


def lines_about(record: saved.CalibrationRecord, settings: CollectorSettings) -> list[str]:
    x, y, z = np.array(record.camera.T_world_camera)[:3, 3]
    tilt, figures = np.degrees(np.arctan(np.hypot(*record.table_slope))), record.figures
    lines = [f"The camera is at ({x:.3f}, {y:.3f}, {z:.3f})."]
    if record.method == "board":
        lines += [
            "From {poses:.0f} poses, with {outliers:.0f} more rejected. On poses held out, the "
            "board is {held_out_mm:.2f} mm from where this puts it.".format(**figures),
            f"The table is seen at z = {record.table_point[2]:.4f}, {tilt:.2f} degrees from level.",
        ]
    else:
        lines.append("It is as good as the tag's measured place: one tag has nothing to hold out.")
    if record.depth_correction is None:
        lines.append("The depth's scale is not corrected: the board had too little depth.")
    else:
        off = 1 / record.depth_correction - 1
        lines.append(f"The camera's depth is {off:+.2%} off in scale, which is corrected.")
    if settings.arm is None:
        error = "{true_error_mm:.2f} mm and {true_error_degrees:.3f} degrees".format(**figures)
        return [*lines, f"This was a rehearsal, and nothing is saved. The truth is {error} away."]
    picture = settings.calibration.folder / saved.PICTURE
    return [*lines, f"Saved. Check that the boxes in {picture} lie where you meant them."]
