"""Grasps in the simulated cell, by friction alone."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from jostle.collector.episode import EpisodeRunner
from jostle.collector.execution.skills import Skills
from jostle.collector.perception import Perception
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import MotionError
from jostle.grasping.planner import GraspPlanner
from jostle.sim import meshes
from jostle.sim.cell import simulated_cell
from jostle.sim.panda import FINGERS
from jostle.storage.models.loading import load_segmenter
from tests.collector.contacts import watch_contacts
from tests.helpers import BODY

SETTINGS = CollectorSettings(pushes=0, grasps=1)
BLOCK = meshes.moved(meshes.box((0.04, 0.1, 0.05)), (0.5, 0, 0.026))


@contextmanager
def cell_with(*things, mass=0.2, gripper=None, settings=SETTINGS):
    """Yields the cell and its robot program. `gripper` may wrap the cell's own."""

    def stock(world, _):
        colors = (0.9, 0.2, 0.1), (0.1, 0.3, 0.9), (0.2, 0.8, 0.2)
        return [
            world.add([replace(part, color=color) for part in parts], mass)
            for parts, color in zip(things, colors, strict=False)
        ]

    rng = np.random.default_rng(0)
    with simulated_cell(settings.sim, settings.robot, rng, stock) as cell:
        devices = replace(cell.devices, gripper=gripper(cell) if gripper else cell.gripper)
        yield cell, EpisodeRunner(devices, load_segmenter("msmformer"), "m", settings, rng)


def test_the_grip_is_the_franka_hands_and_its_friction_at_most_one():
    forces = []

    class Measuring:
        def __init__(self, cell):
            self.cell, self.move, self.width = cell, cell.gripper.move, cell.gripper.width

        def grasp(self):
            self.cell.gripper.grasp()
            bullet, arm = self.cell.world.bullet, self.cell.arm.body
            for finger in FINGERS:
                forces.append(sum(c[9] for c in bullet.getContactPoints(arm, linkIndexA=finger)))
                assert bullet.getDynamicsInfo(arm, finger)[1] <= 1

    with cell_with([BLOCK], mass=1.5, gripper=Measuring) as (_, runner):
        runner.run()
    (grasp,) = runner.episode.actions
    assert grasp.success and grasp.width == pytest.approx(0.04, abs=0.0015)
    np.testing.assert_allclose(forces, 70, rtol=0.1)


def test_a_pot_too_wide_to_span_is_taken_by_its_wall_and_the_pose_is_stored(store):
    pot = [meshes.moved(p, (0.5, 0, 0.041)) for p in meshes.hollow(meshes.vessel(0.06, 0.06, 0.08))]
    with cell_with(pot) as (cell, runner):
        counts, speeds = watch_contacts(cell)
        runner.run()
        assert cell.world.position(cell.objects[0])[2] < 0
    (grasp,) = store.record(store.add_episode(runner.episode)).actions
    assert (grasp.outcome, grasp.shape, grasp.family) == ("taken", "cylinder", "wall")
    outward = np.subtract(grasp.position, (0.5, 0, grasp.position[2]))
    assert abs(outward @ grasp.closing) == pytest.approx(0.058, abs=0.004)
    assert np.dot(grasp.approach, grasp.closing) == pytest.approx(0, abs=1e-6)
    assert counts["other links"] == counts["furniture"] == 0
    assert max(speeds) < 1.2 * SETTINGS.robot.contact_speed


def test_a_grasp_from_the_side_touches_with_the_fingers_alone_and_ends_parked():
    post = meshes.moved(meshes.box((0.045, 0.1, 0.2)), (0.5, 0, 0.101))
    with cell_with([post]) as (cell, _):
        perception = Perception(cell.devices, load_segmenter("depth"), SETTINGS.robot)
        scene = perception.scene(cell.camera.capture())
        skills = Skills(cell.devices, scene)
        leaning = [
            grasp
            for grasp in GraspPlanner.load(SETTINGS.grasping).propose(scene).grasps
            if grasp.rotation[2, 2] > -0.5
        ]
        counts, _ = watch_contacts(cell)
        assert skills.grasp(skills.first_feasible(leaning), 15)[0] == "taken"
        parked = BODY.tips(cell.arm.joints())
    assert counts["other links"] == counts["furniture"] == 0
    np.testing.assert_allclose(parked, SETTINGS.robot.park, atol=0.002)


def test_with_no_feasible_grasp_it_pushes_to_make_room():
    # Either is too long to span, and side by side they leave no room for a finger.
    pair = (
        [meshes.moved(meshes.box((0.13, 0.05, 0.04)), (0.5, y, 0.021))] for y in (-0.026, 0.026)
    )
    settings = SETTINGS.model_copy(
        update={"grasping": SETTINGS.grasping.model_copy(update={"room_pushes": 4})}
    )
    with cell_with(*pair, settings=settings) as (_, runner):
        runner.run()
    *pushes, grasp = runner.episode.actions
    assert {push.kind for push in pushes} == {"push"} and grasp.outcome == "taken"


def test_an_object_that_will_not_lift_is_let_go_and_not_tried_the_same_way_again():
    with cell_with([BLOCK], mass=50, settings=SETTINGS.model_copy(update={"grasps": 2})) as (
        _,
        runner,
    ):
        runner.run()
    first, second = runner.episode.actions
    assert first.outcome == second.outcome == "stuck" and not first.success
    assert np.linalg.norm(np.subtract(first.position, second.position)) > 0.02


def test_the_load_is_carried_over_what_stands_beside_the_way_to_the_bin():
    bar = meshes.moved(meshes.box((0.24, 0.03, 0.03)), (0.48, 0, 0.016))
    with cell_with([bar]) as (cell, runner):
        # Outside the workspace, and clear of the hand's own way.
        post = cell.world.add([meshes.box((0.02, 0.02, 0.2))], 0, (0.42, -0.4, 0.1))
        step, gaps = cell.world.step, []
        cell.world.step = lambda n=1: (step(n), gaps.append(cell.world.gap(*cell.objects, post, 1)))
        runner.run()
    assert runner.episode.actions[0].success and min(gaps) > 0.02


def test_something_that_stays_on_the_fingers_stops_the_arm_and_the_attempt_is_kept():
    class Sticky:
        def __init__(self, cell):
            self.cell, self.move, self.used = cell, cell.gripper.move, False

        def grasp(self):
            self.used = True
            self.cell.gripper.grasp()

        def width(self):
            return max(self.cell.gripper.width(), 0.01 * self.used)

    with cell_with([BLOCK], gripper=Sticky) as (cell, runner):
        with pytest.raises(MotionError, match="stays on the fingers"):
            runner.run()
        stopped = BODY.tips(cell.arm.joints())
    np.testing.assert_allclose(stopped[:2], SETTINGS.robot.drop[:2], atol=0.005)
    assert [(grasp.outcome, grasp.before) for grasp in runner.episode.actions] == [("fault", 0)]
