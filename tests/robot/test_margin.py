"""An action that passed its checks is finished by an arm that ends its moves a little off."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.collector.execution.placing import apart
from jostle.collector.execution.skills import Skills
from jostle.core.box import Box
from jostle.grasping.planner import GraspPlanner
from jostle.robot.devices import Devices
from jostle.robot.heightmap import Heightmap
from jostle.robot.motion import posture_of, to_park
from jostle.robot.scene import Scene
from tests.helpers import render_boxes
from tests.robot.sweeps import Recorder, lab_settings, min_gaps

LAB = lab_settings("grasping.ranking=top-down", "robot.park=[0.4, 0.1, 0.2]")
BODY = LAB.robot.body


@dataclass
class Inexact(Recorder):
    errors: tuple = (0,)
    """Along y, at the end of each move in turn."""

    def follow(self, trajectory):
        off = 0, self.errors[len(self.motions) % len(self.errors)], 0
        super().follow(trajectory)
        T = BODY.pose(self.posture)
        self.posture = BODY.inverse_kinematics(T[None, :3, 3] + off, T[None, :3, :3])[0]
        return True

    def grasp(self):
        self.opening = 0.04


def grasp_in_the_open():
    frame, ids = render_boxes([((0.04, 0.04, 0.05), 0.5, 0.05, 0)])
    scene = Scene(frame, ids, Heightmap(frame, None, 0, LAB.robot), LAB.robot)
    grasps = GraspPlanner.load(LAB.grasping).propose(scene).grasps
    return scene, skills_in(scene, LAB.robot.workspace).first_feasible(grasps)


def skills_in(scene, workspace, errors=(0,)):
    arm = Inexact(posture_of(to_park(LAB.robot), BODY), errors=errors)
    within = replace(scene, robot=LAB.robot.model_copy(update={"workspace": workspace}))
    return Skills(Devices(arm, arm, None), within, apart(scene, LAB.areas()[1]))


def test_a_grasp_that_only_just_fits_the_workspace_is_finished_inside_it():
    scene, grasp = grasp_in_the_open()
    (x, y, z), high = LAB.robot.workspace.low, LAB.robot.workspace.high

    def drawn_in(by, errors=(0,)):
        return skills_in(scene, Box(low=(x, y + by, z), high=high), errors)

    by = 0.0
    for step in 0.2 / 2 ** np.arange(8):
        by += step * bool(drawn_in(by + step).moves_of_grasp(grasp))
    for errors in (0.006, -0.006), (-0.006, 0.006), (-0.006,):
        skills = drawn_in(by, errors)
        assert skills.grasp(grasp, 10)[0] == "taken"
    assert min(min_gaps(skills.devices.arm.motions, skills.scene.robot, 8).values()) > 0


def test_the_best_grasp_finds_a_spot_where_the_open_fingers_stay_in_the_workspace():
    scene, _ = grasp_in_the_open()
    best = GraspPlanner.load(LAB.grasping).propose(scene).grasps[0]
    tight = LAB.robot.model_copy(update={"workspace": LAB.kept_area})
    scene = replace(scene, robot=tight)
    assert skills_in(scene, tight.workspace).moves_of_grasp(best)
