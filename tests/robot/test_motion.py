from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from jostle.core.box import Box
from jostle.core.errors import MotionError
from jostle.robot import kinematics
from jostle.robot.hand import Fingers, Spheres
from jostle.robot.heightmap import ClearTable, Heightmap
from jostle.robot.motion import Move, plan, posture_of
from jostle.robot.settings import RobotSettings
from tests.helpers import BODY, render_boxes

ROBOT = RobotSettings()
YAW = -np.pi / 2
DOWN = kinematics.pointing_down(YAW)
BOX, BOX_X = np.array([0.06, 0.06, 0.12]), 0.5


def at(*position):
    return kinematics.top_down_joints(np.array(position), YAW)


@pytest.fixture(scope="module")
def frame():
    return render_boxes([(BOX, BOX_X, 0, 0)])[0]


@pytest.fixture(scope="module")
def heightmap(frame):
    return Heightmap(frame, at(*ROBOT.park), 0.0, ROBOT)


@pytest.mark.parametrize(
    ("start", "end", "touching", "cause"),
    [
        ((0.6, 0.2, 0.2), (0.95, 0.2, 0.2), False, "reach"),
        ((0.6, 0.2, 0.2), (0.6, np.nan, 0.2), False, "not a number"),
        ((0.4, 0.2, 0.1), (0.2, 0.16, 0.05), False, "joint limit"),
        ((0.6, 0.2, 0.2), (0.6, 0.2, 0.005), True, "hit the table"),
        ((0.5, 0.0, 0.2), (0.5, 0.0, 0.1), False, "something on the table"),
        ((0.6, 0.0, 0.1), (0.52, 0.0, 0.1), False, "something on the table"),
        # Low down it is the hand that would meet the box, which even a touching move may not do.
        ((0.6, 0.0, 0.02), (0.52, 0.0, 0.02), True, "something on the table"),
        ((0.6, 0.2, 0.02), (0.6, 0.32, 0.02), True, "outside the workspace"),
    ],
)
def test_unsafe_moves_are_refused(heightmap, start, end, touching, cause):
    with pytest.raises(MotionError, match=cause):
        plan(at(*start), Move(np.array(end), DOWN, 0.0, touching), heightmap, ROBOT)


def test_fingers_may_touch_but_only_slowly(heightmap):
    move = Move(np.array([0.52, 0.0, 0.1]), DOWN, 0.0, touching=True)
    trajectory = plan(at(0.6, 0.0, 0.1), move, heightmap, ROBOT)
    steps = np.linalg.norm(np.diff(BODY.tips(trajectory.joints), axis=0), axis=1)
    assert (steps / np.diff(trajectory.times)).max() <= ROBOT.contact_speed + 1e-9


def test_space_that_the_camera_cannot_see_is_not_free(heightmap):
    tip = replace(
        BODY.spheres(at(0.5, 0, 0.2), 0.0), radii=np.array([0.005]), fingers=np.array([True])
    )
    behind, in_front = (
        heightmap.vertical_clearance(replace(tip, centres=np.array([[x, 0.0, 0.03]])), 0.0)[0]
        for x in (BOX_X - 0.055, BOX_X + 0.055)
    )
    assert behind < 0 < in_front


def test_a_blind_camera_allows_no_motion(frame):
    with pytest.raises(MotionError, match="no depth"):
        Heightmap(replace(frame, depth=0 * frame.depth), at(*ROBOT.park), 0.0, ROBOT)


@given(
    st.floats(0.35, 0.7),
    st.floats(-0.2, 0.2),
    st.floats(-0.05, 0.25),
    st.floats(-3, 0),
    st.sampled_from([(0, 0, 0), (0.5, 0, 0), (-1.1, 0, 0), (0, 0.9, 0), (0.4, -0.5, 0)]),
)
def test_no_planned_move_enters_the_table_or_the_box(heightmap, x, y, z, yaw, lean):
    rotation = Rotation.from_rotvec(lean).as_matrix() @ kinematics.pointing_down(yaw)
    move = Move(np.array([x, y, z]), rotation, 0.04)
    try:
        trajectory = plan(at(0.6, 0.2, 0.2), move, heightmap, ROBOT)
    except MotionError:
        assert z < 0.15 or any(lean), "an upright move well above the box was refused"
        return
    spheres = BODY.spheres(trajectory.joints, 0.04)
    outside = np.abs(spheres.centres - (BOX_X, 0, BOX[2] / 2)) - BOX / 2
    assert (np.linalg.norm(outside.clip(0), axis=-1) > spheres.radii - 0.001).all()
    assert (spheres.centres[..., 2] > spheres.radii).all()
    speeds = np.abs(np.diff(trajectory.joints, axis=0)) / np.diff(trajectory.times)[:, None]
    assert (speeds <= BODY.model.top_speeds(trajectory.joints[1:])).all()


def test_a_stray_pixel_in_the_air_bars_no_way_but_a_wire_or_a_thing_with_sparse_depth_does(
    frame, heightmap
):
    def top_with(window):
        depth = frame.depth.copy()
        depth[window] = 0.4
        return Heightmap(replace(frame, depth=depth), None, 0.0, ROBOT).top

    assert top_with(np.s_[200:202, 400:402]) == heightmap.top < 0.13
    assert top_with(np.s_[150:200, 400:401]) > 0.3
    assert top_with(np.s_[150:200:4, 400:440:4]) > 0.3


@pytest.mark.parametrize(
    ("box", "load", "cause"),
    [
        (((0.1, 0, 0.55), (0.4, 0.3, 0.6)), None, "the arm would enter a keep-out box"),
        (((0.5, 0.05, 0), (0.7, 0.1, 0.21)), 0.1, "what it holds would enter a keep-out box"),
        (((0.5, -0.3, 0), (0.7, -0.2, 0.1)), 0.28, "what the arm holds would hit the table"),
    ],
)
def test_the_elbow_and_the_load_are_checked_along_the_whole_path(box, load, cause):
    start, clear = at(0.6, 0.2, 0.3), ClearTable((Box(low=box[0], high=box[1]),))
    move = Move(np.array([0.6, 0.1 if load == 0.28 else -0.1, 0.26]), DOWN, 0.0)
    plan(start, move, clear if load else ClearTable(()), ROBOT)
    with pytest.raises(MotionError, match=cause):
        plan(start, replace(move, load=load and Spheres.ball(load)), clear, ROBOT)


def test_confined_fingers_may_come_into_the_workspace_but_not_leave_it():
    robot, clear = RobotSettings(confined=True, park=(0.4, 0, 0.25)), ClearTable(())
    inside, outside = (0.5, 0.2, 0.2), (0.5, 0.3, 0.2)
    plan(at(*outside), Move(np.array(inside), DOWN, 0.0), clear, robot)
    for start, end in ((inside, outside), (outside, (0.5, 0.31, 0.2)), (inside, (0.5, 0.2, 0.34))):
        with pytest.raises(MotionError, match="would leave the workspace"):
            plan(at(*start), Move(np.array(end), DOWN, 0.0), clear, robot)


def test_longer_fingers_and_a_plate_move_the_arm_and_not_the_fingertips():
    box = Box(low=(0.28, -0.28, -0.03), high=(0.72, 0.28, 0.35))
    fingers = Fingers(extra_length=0.05, thickness=0.03)
    robot = RobotSettings(table_height=-0.03, workspace=box, fingers=fingers).over_table()
    move = Move(np.array([0.5, 0, 0.1]), DOWN, 0.0)
    joints = posture_of(move, robot.body)
    np.testing.assert_allclose(BODY.tips(joints), (0.5, 0, 0.1 - 0.03 + 0.05), atol=1e-3)
    with pytest.raises(MotionError, match="hit the table"):
        plan(joints, replace(move, position=np.array([0.5, 0, 0.02])), ClearTable(()), robot)
    assert robot.workspace.low[2] == 0 and robot.over_table() is robot


def test_an_fr3_keeps_to_its_own_limits_and_slows_down_near_them():
    joints = at(0.5, 0, 0.2)
    joints[0] = 2.8
    assert BODY.within_limits(joints) and not RobotSettings(model="FR3").body.within_limits(joints)
    joints[0] = 2.7
    assert 0.3 < RobotSettings(model="fr3").body.model.top_speeds(joints)[0] < 0.5
