"""The robot's own pixels, against the simulator's rendering of its arm."""

import numpy as np
import pytest

from jostle.robot.motion import posture_of, to_park
from jostle.robot.robot_mask import robot_mask
from jostle.robot.settings import RobotSettings
from jostle.sim import meshes
from jostle.sim.noise import SensorNoise
from jostle.sim.panda import SimArm, SimGripper
from jostle.sim.world import Light, World
from tests.helpers import BODY, CAMERA


def test_the_arm_is_masked_and_nothing_in_front_of_it_beside_it_or_behind_it():
    joints = posture_of(to_park(RobotSettings(park=(0.45, 0, 0.06))), BODY)
    with World() as world:
        world.add([meshes.box((1.6, 1.6, 0.04))], 0, (0.5, 0, -0.02))
        arm = SimArm(world, joints, BODY.base_height)
        things = [
            world.add([meshes.box((0.01, 0.2, 0.01))], 0, (0.65, 0, 0.42)),
            world.add([meshes.box((0.05, 0.08, 0.15))], 0, (0.45, 0.075, 0.075)),
            world.add([meshes.box((0.08, 0.2, 0.04))], 0, (0.35, -0.05, 0.02)),
        ]
        frame, ids = world.render(CAMERA, (640, 480), Light(), [arm.body, *things])
        opening = SimGripper(world, arm).width()
    frame = SensorNoise().apply(frame, np.random.default_rng(0))
    mask = robot_mask(frame, BODY, joints, opening)
    assert (ids == 1).sum() > 10_000 and mask[ids == 1].mean() > 0.9
    for thing in (2, 3, 4):
        assert (ids == thing).sum() > 1000 and mask[ids == thing].mean() == pytest.approx(
            0, abs=0.01
        )
    parked = posture_of(to_park(RobotSettings()), BODY)
    assert robot_mask(frame, BODY, parked, opening)[ids == 1].mean() < 0.2
