import json
import re
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle.collector.calibration.depth_scale import board_correction
from jostle.collector.calibration.methods import by_board, by_tag
from jostle.collector.cell.camera_monitor import CameraMonitor
from jostle.collector.episode import EpisodeRunner
from jostle.core.errors import CameraMoved, InputError
from jostle.core.transforms import transform
from jostle.models.depth_segmenter import DepthSegmenter
from jostle.robot.adjusted_camera import AdjustedCamera
from jostle.robot.motion import from_above, posture_of
from jostle.sim import meshes, prints, textures
from jostle.sim.cell import simulated_cell
from jostle.vision.masks import erode
from jostle.vision.points import world_points
from jostle.workflow.config import load_config
from tests.collector.contacts import watch_contacts

TAG = "calibration.tag={centre: [0.55, 0.22], yaw: 2}"


def settings_with(*changes):
    return load_config(None, [f"collector.{each}" for each in changes]).collector


@contextmanager
def empty_cell(settings):
    with simulated_cell(
        settings.sim, settings.robot, np.random.default_rng(0), lambda *_: []
    ) as cell:
        yield cell


def test_a_rehearsal_finds_a_camera_at_the_side_and_saves_nothing(jostle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    changes = "sim.camera_position=[0.45, 0.55, 0.6]", "calibration.poses=12", "seed=3"
    status, output, _ = jostle("calibrate", "--json", *(f"--set=collector.{c}" for c in changes))
    record = json.loads(output)
    place = np.array(record["camera"]["T_world_camera"])[:3, 3]
    assert status == 0 and np.linalg.norm(place - (0.45, 0.55, 0.6)) < 0.002
    assert record["figures"]["true_error_degrees"] < 0.3 and not list(tmp_path.iterdir())


def test_the_scale_of_depth_needs_enough_poses_and_survives_holes_and_wild_readings():
    true = np.random.default_rng(0).uniform(0.4, 0.8, (12, 12))
    read = 1.02 * true
    read[:, :5], read[:, 5], read[0], read[1] = 0, 2.0, 0, 1.5
    assert board_correction(true, read) == pytest.approx(1 / 1.02)
    assert board_correction(true[:5], read[:5]) is None
    with pytest.raises(InputError, match="at 110% of its distance"):
        board_correction(true, 1.1 * true)


def test_one_tag_at_a_known_place_gives_the_pose(jostle):
    status, output, _ = jostle("calibrate", "--tag", "--json", f"--set=collector.{TAG}")
    figures = json.loads(output)["figures"]
    assert status == 0 and figures["true_error_mm"] < 5 and figures["true_error_degrees"] < 0.6
    assert "give the centre of the tag" in jostle("calibrate", "--tag")[2]


@pytest.mark.parametrize(
    ("centre", "yaw", "height", "cause"),
    [
        *[
            (centre, yaw, 0, "does not see the hand where the tag puts it")
            for centre, yaw in (
                *(((0.55, -0.22), 2), ((0.55, 0.22), 2 - np.pi / 2), ((0.55, 0.22), 2.1)),
                *(((0.53, 0.22), 2), ((0.57, 0.22), 2), ((0.55, 0.2), 2), ((0.55, 0.24), 2)),
            )
        ],
        ((0.55, 0.22), 2, -0.01, "by table_height they are now 1. mm above"),
    ],
)
def test_a_tag_or_a_table_that_is_not_where_the_settings_say_is_refused(centre, yaw, height, cause):
    true = settings_with()
    given = settings_with(
        TAG, f"robot.table_height={height}", "robot.workspace.low=[0.28, -0.28, -0.1]"
    )
    with empty_cell(true) as cell:
        prints.lay_tag(cell, centre, yaw)
        cell.arm.put(posture_of(from_above(np.array([0.5, 0, 0.009]), 0, 0), true.robot.body))
        with pytest.raises(InputError, match=cause):
            by_tag(cell.devices, given)


@contextmanager
def cell_with_tag(depth_error=0.0, print_scale=1.0):
    """Yields the cell, and its devices with depth that is too long by the share `depth_error`."""
    settings = settings_with()
    with empty_cell(settings) as cell:
        prints.lay_tag(cell, (0.55, 0.22), 2, print_scale)
        cell.arm.put(posture_of(from_above(np.array([0.5, 0, 0.009]), 0, 0), settings.robot.body))
        camera = AdjustedCamera(cell.camera, lambda frame: frame.calibration, 1 + depth_error)
        yield cell, replace(cell.devices, camera=prints.without_pose(camera))


@pytest.mark.parametrize(("depth_error", "print_scale"), [(0.02, 1), (-0.01, 1), (0, 0.97)])
def test_a_tag_that_disagrees_with_depth_is_refused_until_it_is_measured(depth_error, print_scale):
    with cell_with_tag(depth_error, print_scale) as (cell, devices):
        with pytest.raises(InputError, match=r"measure its black square.*tag\.side"):
            by_tag(devices, settings_with(TAG))
        measured = settings_with(TAG, f"calibration.tag.side={0.12 * print_scale}")
        record = by_tag(devices, measured).record
    error = np.array(record.camera.T_world_camera)[:3, 3] - cell.camera.T_world_camera[:3, 3]
    assert np.linalg.norm(error) < 0.004
    assert record.depth_correction == pytest.approx(1 / (1 + depth_error), abs=0.003)


def test_the_holes_around_the_arm_are_not_saved_as_the_bare_tables():
    with cell_with_tag() as (cell, devices):
        holes, frame = by_tag(devices, settings_with(TAG)).view.holes, cell.camera.capture()
    in_the_middle = np.s_[:, 150:490]
    assert erode(frame.depth == 0, 5)[in_the_middle].sum() > 500, "the arm casts a wide shadow"
    assert erode(holes, 5)[in_the_middle].sum() < 50


def test_the_pages_are_the_size_of_paper_and_replace_no_file(jostle, tmp_path):
    file = tmp_path / "pages.pdf"
    assert jostle("calibrate", "--print", file)[0] == 0
    sizes = re.findall(rb"MediaBox \[ 0 0 ([\d.]+) ([\d.]+)", file.read_bytes())
    np.testing.assert_allclose(np.array(sizes, float) / 72 * 25.4, [(210, 279)] * 2, atol=0.1)
    assert "File exists" in jostle("calibrate", "--print", file)[2]


def stick_tape(cell, area, rng):
    """A dozen strips, as a lab is told to stick on a plain table."""
    for _ in range(12):
        place, turn = (*rng.uniform(area.low[:2], area.high[:2]), -0.0001), rng.uniform(0, 3)
        strip = meshes.moved(meshes.box((0.07, 0.019, 0.0004)), place, (0, 0, turn))
        cell.world.add([replace(strip, color=textures.random_color(rng))], 0)


def test_a_plain_table_is_refused_until_tape_lets_a_knock_show(monkeypatch, tmp_path):
    monkeypatch.setattr(textures, "marked", lambda *_: np.full((64, 64, 3), 220, np.uint8))
    settings = settings_with()
    with empty_cell(settings) as cell:
        with pytest.raises(InputError, match="too plain"):
            by_board(replace(cell.devices, arm=None, gripper=None), settings)
        stick_tape(cell, settings.robot.workspace, np.random.default_rng(0))
        monitor = CameraMonitor(cell.camera, settings.robot.workspace, tmp_path / "view.npz", "")
        monitor.capture(), monitor.capture()
        assert np.load(tmp_path / "view.npz")["has_pattern"]
        pose, pan = cell.camera.T_world_camera, Rotation.from_euler("z", 1.5, degrees=True)
        cell.camera.T_world_camera = transform(pan.as_matrix() @ pose[:3, :3], pose[:3, 3])
        with pytest.raises(CameraMoved):
            monitor.capture()


def test_with_its_calibration_5_mm_and_a_degree_off_the_robot_still_works(tmp_path):
    errors = "sim.camera_shift=[0, 0.003, -0.004]", "sim.camera_turn=[0.0124, 0.0124, 0]"
    settings = settings_with(*errors, "pushes=2", "grasps=0", "policy=random")
    rng = np.random.default_rng(0)
    with simulated_cell(settings.sim, settings.robot, rng) as cell:
        contacts, _ = watch_contacts(cell)
        camera = CameraMonitor(cell.camera, settings.robot.workspace, tmp_path / "view.npz", "")
        runner = EpisodeRunner(
            replace(cell.devices, camera=camera), DepthSegmenter(), "", settings, rng
        )
        runner.run()
        frames = cell.camera.capture(), runner.episode.frames[-1]
        table = (cell.camera.truth[-1] == 0) & (frames[0].depth > 0) & (frames[1].depth > 0)
    given, used = (np.quantile(np.abs(world_points(f)[table, 2]), 0.7) for f in frames)
    assert used < 0.0025 and given > 0.004
    assert len(runner.episode.actions) == 2 and contacts["fingers"] and not contacts["furniture"]
