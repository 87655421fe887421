from dataclasses import replace

import numpy as np
import pytest
import trimesh

from jostle.core.errors import InputError
from jostle.robot import kinematics
from jostle.robot.devices import Trajectory
from jostle.robot.settings import RobotSettings
from jostle.sim import meshes
from jostle.sim.cell import simulated_cell
from jostle.sim.panda import SimArm, SimGripper
from jostle.sim.procedural.scenes import scene_views
from jostle.sim.settings import SimSettings
from jostle.sim.world import Light, World
from jostle.vision.masks import shares
from jostle.vision.points import world_points
from tests.helpers import BODY, CAMERA, render_boxes


def cell(seed=0, **settings):
    return simulated_cell(SimSettings(**settings), RobotSettings(), np.random.default_rng(seed))


def test_rendered_depth_and_calibration_put_points_where_they_are():
    camera = replace(CAMERA, cx=300.0, cy=250.0, fy=580.0)
    with World() as world:
        box = world.add([meshes.box((0.1, 0.2, 0.06))], 0, (0.5, 0.05, 0.03))
        frame, ids = world.render(camera, (640, 480), Light(), [box])
    points = world_points(frame)[ids == 1]
    off_surface = (np.abs(points - (0.5, 0.05, 0.03)) - (0.05, 0.1, 0.03)).max(axis=1)
    assert np.abs(off_surface).max() < 1e-4


def test_stereo_noise_has_holes_beside_objects_and_millimetres_of_error():
    frame, ids = render_boxes([((0.06, 0.06, 0.15), 0.5, 0, 0)])
    rows, columns = np.nonzero(ids)
    top = slice(rows.min() + 5, rows.min() + 25)
    left = frame.depth[top, columns.min() - 5 : columns.min()]
    right = frame.depth[top, columns.max() + 3 : columns.max() + 8]
    assert (left == 0).mean() > 0.8 > 0.2 > (right == 0).mean()
    assert 0.0005 < world_points(frame)[400:, :, 2][frame.depth[400:] > 0].std() < 0.003


def test_a_pile_is_five_to_eight_objects_that_mostly_touch_and_the_arm_is_out_of_view():
    touching = []
    for seed in range(3):
        with cell(seed) as made:
            assert 5 <= len(made.objects) <= 8
            for body in made.objects:
                gaps = [made.world.gap(body, other, 0.1) for other in made.objects if other != body]
                touching.append(min(gaps) < 0.003)
            camera = made.camera.capture().calibration
            _, arm = made.world.render(camera, (640, 480), Light(), [made.arm.body])
            assert (arm > 0).mean() < 0.001
    assert np.mean(touching) > 0.7


def test_procedural_scenes_follow_their_seed():
    first, again, other = (scene_views(np.random.default_rng(s), 2) for s in (1, 1, 2))
    np.testing.assert_array_equal(first[1].frame.color, again[1].frame.color)
    assert (first[1].ids != other[1].ids).any()


def test_the_arm_stops_at_its_force_limit():
    positions = np.linspace((0.4, 0, 0.1), (0.6, 0, 0.1), 50)
    joints = kinematics.top_down_joints(positions, -np.pi / 2)
    with World(1 / 120) as world:
        arm = SimArm(world, joints[0])
        world.add([meshes.box((0.05, 0.3, 0.12))], 0, (0.5, 0, 0.06))
        assert not arm.follow(Trajectory(joints, np.linspace(0, 4, 50), force_limit=30))
        assert BODY.tips(arm.joints())[0] < 0.475


def test_a_simulated_fr3_turns_its_wrist_farther_than_a_panda_can():
    robot, rng = RobotSettings(model="fr3"), np.random.default_rng(0)
    with simulated_cell(SimSettings(), robot, rng, lambda *_: []) as made:
        goal = made.arm.joints()
        goal[5] = 4.4
        way = np.linspace(made.arm.joints(), goal, 50)
        assert made.arm.follow(Trajectory(way, np.linspace(0, 2, 50), force_limit=30))
        assert made.arm.joints()[5] == pytest.approx(4.4, abs=0.01)


def test_the_default_cell_is_untidy():
    with cell(least_objects=20, most_objects=20) as made:
        frame, ids = made.camera.capture(), made.camera.truth[0]
        thinnest = min(np.ptp(made.world.bounds(body), axis=0).min() for body in made.objects)
    bare = (ids == 0) & (np.abs(world_points(frame)[..., 2]) < 0.01)
    assert thinnest < 0.015 and shares(ids, frame.depth == 0)[1:].max() > 0.25
    assert (np.ptp(frame.color[bare], axis=1) > 60).mean() > 0.005


def test_scanned_urdfs_make_a_pile(shared):
    with cell(objects=shared / "data/objects") as made:
        made.camera.capture()
        assert len(np.unique(made.camera.truth[0])) > 4


def test_a_folder_of_meshes_makes_a_pile(tmp_path):
    trimesh.creation.box((0.05, 0.04, 0.03)).export(tmp_path / "brick.STL", file_type="stl")
    trimesh.creation.cylinder(0.02, 0.06).export(tmp_path / "can.obj")
    (tmp_path / "._can.obj").write_text("junk")
    with cell(objects=tmp_path) as made:
        made.camera.capture()
        assert len(np.unique(made.camera.truth[0])) == len(made.objects) + 1


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("notes.txt", "", "no URDF and no mesh"),
        ("bad.urdf", "<robot", "bad.urdf: not a URDF"),
        ("bad.obj", "hello", "bad.obj"),
        ("mm.obj", trimesh.creation.box((50, 40, 30)).export(file_type="obj"), "in metres"),
    ],
    ids=["empty", "urdf", "mesh", "millimetres"],
)
def test_bad_objects_are_named(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause), cell(objects=tmp_path):
        pass


def test_things_fall_into_an_open_vessel():
    with World() as world:
        world.add(meshes.hollow(meshes.vessel(0.04, 0.05, 0.06)), 0, (0, 0, 0.03))
        cube = world.add([meshes.box((0.02, 0.02, 0.02))], 0.05, (0, 0, 0.1))
        world.settle([cube])
        assert 0.01 < world.position(cube)[2] < 0.025


def test_a_stretched_arm_holds_still_after_its_hand_squeezes_and_opens():
    stretched = np.array([0, 1.0, 0, -1.2, 0, 2.2, 0.8])
    with World(1 / 120, 30) as world:
        arm = SimArm(world, stretched)
        gripper = SimGripper(world, arm)
        gripper.grasp()
        arm.put(stretched)
        gripper.move(0.05)
        world.step(120)
        np.testing.assert_allclose(arm.joints(), stretched, atol=1e-3)
