"""Things that give no depth, and holes in the depth that are no things."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from jostle.core.box import Box
from jostle.core.errors import MotionError
from jostle.robot.hand import Spheres
from jostle.robot.heightmap import Heightmap
from jostle.robot.motion import from_above, plan, posture_of
from jostle.robot.settings import RobotSettings
from jostle.sim.cell import simulated_cell
from jostle.sim.settings import SimSettings
from jostle.vision.masks import dilate, erode
from jostle.vision.viewpoint import Viewpoint
from tests.helpers import render_boxes
from tests.robot.sweeps import GLASSES, lab_settings, min_gaps, sent_for, with_glass
from tests.robot.test_any_scene import QUICK, scene

ROBOT = RobotSettings()
BOTTLE = ((0.06, 0.06, 0.25), 0.5, 0.0, 0)
LOW_BOX = ((0.05, 0.05, 0.04), 0.5, 0.2, 0)


def with_glare(frame, centre=(320, 240), axes=(90, 60)):
    return replace(frame, depth=cv2.ellipse(frame.depth.copy(), centre, axes, 0, 0, 360, 0, -1))


def cross(heightmap, height, **how):
    """Over the middle of the workspace."""
    start, end = (from_above(np.array([0.5, y, height]), 0.0, 0.0) for y in (-0.2, 0.2))
    plan(posture_of(start, ROBOT.body), replace(end, **how), heightmap, ROBOT)


@pytest.fixture(scope="module")
def bottle():
    frame, ids = render_boxes([BOTTLE, LOW_BOX])
    return replace(frame, depth=frame.depth * ~dilate(ids == 1, 2))


def test_neither_hand_nor_fingers_nor_load_pass_through_a_tall_thing_with_no_depth(bottle):
    heightmap = Heightmap(bottle, None, 0.0, ROBOT)
    for touching in (False, True):
        with pytest.raises(MotionError, match="something on the table"):
            cross(heightmap, 0.235, touching=touching)
    cross(heightmap, 0.4)
    with pytest.raises(MotionError, match="holds would pass where the camera has no depth"):
        cross(heightmap, 0.4, load=Spheres.ball(0.16))


def test_a_thing_with_no_depth_may_be_taller_than_the_workspace():
    frame, ids = render_boxes([((0.06, 0.06, 0.45), 0.5, 0.0, 0)])
    heightmap = Heightmap(replace(frame, depth=frame.depth * (ids == 0)), None, 0.0, ROBOT)
    assert ROBOT.workspace.high[2] < 0.4
    with pytest.raises(MotionError, match="something on the table"):
        cross(heightmap, 0.42)


@pytest.mark.parametrize("kind", ["outline", "refracting"])
def test_glass_counts_to_its_top_although_that_is_out_of_the_image(kind):
    """Its outline is open there, and the rays through its upper part end beyond the workspace."""
    x, height = ROBOT.workspace.low[0] + 0.08, 0.4
    bare, _ = render_boxes([])
    glass = render_boxes([((0.06, 0.06, height), x, 0.0, 0)])[1] == 1
    assert glass[0].any()
    inside = bare.depth * (erode(glass, 3) if kind == "outline" else 1.1)
    frame = replace(bare, depth=np.where(glass, inside, bare.depth).astype(np.float32))
    assert Heightmap(frame, None, 0.0, ROBOT).heights_at(np.array([[x, 0.0]])) >= height


@pytest.mark.parametrize("kind", GLASSES)
def test_the_robot_program_works_round_glass(kind):
    lab, (frame, ids) = lab_settings(*QUICK, "grasps=0", "pushes=2"), scene(1)
    rng = np.random.default_rng([1, GLASSES.index(kind)])
    seen, glass = with_glass(frame, kind, rng, Box(low=(0.35, -0.2, 0), high=(0.6, 0, 1)))
    motions = sent_for(seen, ids, lab, rng).motions
    assert motions and min(min_gaps(motions, lab.robot, 8, glass).values()) > 0


def test_glare_that_the_bare_table_had_is_table_but_hides_no_bottle(bottle, tmp_path):
    Viewpoint.of(with_glare(render_boxes([], 1)[0]), ROBOT.workspace).save(tmp_path / "view.npz")
    holes = Viewpoint.load(tmp_path / "view.npz").holes
    glaring = with_glare(render_boxes([((0.05, 0.05, 0.12), 0.35, 0.2, 0)])[0], axes=(93, 63))
    cross(Heightmap(glaring, None, 0.0, ROBOT, table_holes=holes), 0.03)
    with pytest.raises(MotionError, match="something on the table"):
        cross(Heightmap(glaring, None, 0.0, ROBOT), 0.15)
    with pytest.raises(MotionError, match="something on the table"):
        cross(Heightmap(with_glare(bottle), None, 0.0, ROBOT, table_holes=holes), 0.235)


def test_new_glare_is_kept_away_from_and_the_work_goes_on():
    lab = lab_settings(*QUICK, "grasps=0")
    for seed in range(3):
        frame, ids = scene(seed)
        glaring = with_glare(frame, (150, 280), (45, 35))
        assert sent_for(glaring, ids, lab, np.random.default_rng(seed)).actions


def test_the_shadows_and_the_black_parts_of_the_arm_are_no_things():
    with simulated_cell(SimSettings(), ROBOT, np.random.default_rng(0), lambda *_: []) as cell:
        cell.arm.put(joints := posture_of(from_above(np.array([0.55, 0, 0.2]), 0, 0), ROBOT.body))
        frame = cell.camera.capture()
    for seen in (frame, replace(frame, depth=np.where(frame.depth < 0.55, 0, frame.depth))):
        assert Heightmap(seen, joints, 0.0, ROBOT).unknown_near(np.array([0.5, 0]), 0.4) < 0.05
