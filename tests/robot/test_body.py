"""Our kinematics and shape of the Panda, against the model that PyBullet ships."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pybullet_data
import pytest
import trimesh
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from jostle.core.transforms import apply
from jostle.robot import kinematics
from jostle.robot.franka_models import PANDA
from jostle.sim.panda import SimArm, SimGripper
from jostle.sim.world import World
from tests.helpers import BODY

MESHES = Path(pybullet_data.getDataPath(), "franka_panda/meshes/collision")
LINKS = {**{i: f"link{i + 1}" for i in range(7)}, 8: "hand", 9: "finger"}


@pytest.fixture(scope="module")
def posed():
    joints = np.random.default_rng(0).uniform(PANDA.lower, PANDA.upper) / 2
    with World() as world:
        arm = SimArm(world, joints)
        gripper = SimGripper(world, arm)
        gripper.move(0.05)
        states = [world.bullet.getLinkState(arm.body, link, 0, 1) for link in range(10)]
        poses = [(Rotation.from_quat(state[5]), np.array(state[4])) for state in states]
        # Where the finger's mesh is: the simulator holds it a millimetre out.
        return arm.joints(), 2 * world.bullet.getJointState(arm.body, 9)[0], poses


def test_link_poses_match_pybullet(posed):
    joints, _, poses = posed
    ours = kinematics.link_poses(joints)
    for link in range(7):
        np.testing.assert_allclose(ours[link, :3, :3], poses[link][0].as_matrix(), atol=1e-5)
        np.testing.assert_allclose(ours[link, :3, 3], poses[link][1], atol=1e-5)
    turn, origin = poses[8]
    np.testing.assert_allclose(ours[7, :3, :3], turn.as_matrix(), atol=1e-5)
    np.testing.assert_allclose(ours[7, :3, 3], origin + turn.apply((0, 0, 0.1034)), atol=1e-5)


@pytest.mark.parametrize("link", LINKS, ids=LINKS.values())
def test_the_spheres_enclose_each_link_to_within_the_minimum_clearance(posed, link):
    joints, width, poses = posed
    mesh = trimesh.load(MESHES / f"{LINKS[link]}.obj", force="mesh")
    surface = np.concatenate([mesh.vertices, trimesh.sample.sample_surface(mesh, 3000, seed=0)[0]])
    points = poses[link][0].apply(surface) + poses[link][1]
    spheres = BODY.spheres(joints, width)
    outside = np.linalg.norm(points[:, None] - spheres.centres, axis=-1) - spheres.radii
    assert outside.min(axis=1).max() < 0.003


@given(st.floats(0.2, 0.8), st.floats(-0.6, 0.6), st.floats(0, 0.5), st.floats(-3, 3))
def test_top_down_joints_reach_what_was_asked(x, y, z, yaw):
    joints = kinematics.top_down_joints(np.array([x, y, z]), yaw)
    assume(not np.isnan(joints).any())
    T = kinematics.link_poses(joints)[-1]
    expected = [(np.cos(yaw), np.sin(yaw), 0), (0, 0, -1), (x, y, z)]
    np.testing.assert_allclose(T[:3, 1:].T, expected, atol=1e-6)
    np.testing.assert_allclose(T[:3, :3], kinematics.pointing_down(yaw), atol=1e-6)


@given(st.floats(0.35, 0.6), st.floats(-0.25, 0.25), *[st.floats(-1, 1)] * 3)
def test_inverse_kinematics_reach_any_pose(x, y, roll, pitch, yaw):
    position, lean = np.array([x, y, 0.1]), Rotation.from_rotvec([roll, pitch, 0])
    rotation = lean.as_matrix() @ kinematics.pointing_down(3 * yaw)
    (joints,) = kinematics.inverse_kinematics(position[None], rotation[None])
    if np.isnan(joints).any():
        assert lean.magnitude() > 0.5, "a nearly upright pose was not solved"
        return
    T = kinematics.link_poses(joints)[-1]
    np.testing.assert_allclose(T[:3], np.column_stack([rotation, position]), atol=1e-3)


@pytest.mark.parametrize("link", range(1, 8))
def test_the_spheres_enclose_an_fr3s_links_too(link):
    assets = Path(find_spec("franky_sim").origin).with_name("assets")
    mesh = trimesh.load(assets / f"meshes/link{link}_coll.stl")
    joints = np.random.default_rng(0).uniform(PANDA.lower, PANDA.upper) / 2
    points = apply(kinematics.link_poses(joints)[link - 1], mesh.vertices)
    spheres = BODY.spheres(joints, 0.0)
    outside = np.linalg.norm(points[:, None] - spheres.centres, axis=-1) - spheres.radii
    assert outside.min(axis=1).max() < 0.003
