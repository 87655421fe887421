"""From a rendered frame to grasps, checked against the true shapes."""

from dataclasses import replace

import numpy as np
import pytest

from jostle.core.shape_classes import SHAPE_CLASSES
from jostle.core.transforms import apply, transform
from jostle.grasping.attempts import Failure, is_gone
from jostle.grasping.families import pinches_of
from jostle.grasping.planner import GraspPlanner
from jostle.grasping.ranking import ranked
from jostle.grasping.settings import GraspSettings, GripperSettings
from jostle.robot.heightmap import Heightmap
from jostle.robot.scene import Scene
from jostle.robot.settings import RobotSettings
from jostle.sim import meshes
from jostle.sim.procedural.primitives import solid_part
from jostle.vision.shapes.exemplars import EXEMPLARS
from jostle.vision.shapes.solids import Ball, Cuboid, Shape
from tests.helpers import render_things

ROBOT = RobotSettings()
FAMILIES = {
    "cuboid": {"centre", "edge"},
    "cylinder": {"wall", "side", "rim"},
    "ring": {"wall", "side", "rim"},
    "stick": {"side", "centre"},
    "semi-sphere": {"rim", "centre"},
    "sphere": {"centre"},
}


@pytest.fixture(scope="module")
def planner():
    return GraspPlanner.load(GraspSettings())


def box(size, x=0.5, y=0.0, z=0.0):
    return [meshes.moved(meshes.box(size), (x, y, z + size[2] / 2))]


def scene_of(*things):
    frame, ids = render_things(things)
    return Scene(frame, ids, Heightmap(frame, None, 0, ROBOT), ROBOT)


def finger_points(grasp):
    """Throughout the Franka Hand's two fingers, open as the grasp has them."""
    grid = np.mgrid[-0.0105:0.0105:6j, 0:0.0145:6j, -0.037:0.009:12j].reshape(3, -1).T
    finger = grid + np.array([0, grasp.opening / 2, 0])
    return apply(grasp.T_world_grasp, np.concatenate([finger, finger * (1, -1, 1)]))


@pytest.mark.parametrize("kind", SHAPE_CLASSES)
def test_every_pinch_spans_its_shape_and_fits_the_gripper(kind):
    families = set()
    for solid in EXEMPLARS[kind]:
        shape = Shape(kind, solid, transform(np.eye(3), (0.5, 0, 0.1)))
        for pinches in pinches_of(shape, GripperSettings()):
            families.add(pinches.family)
            assert pinches.widths.max() < 0.08
            for side in (-0.5, 0.5):
                ends = pinches.centres + side * pinches.widths[:, None] * pinches.closings
                assert np.abs(shape.distance(ends)).max() < (0.006 if pinches.short else 0.005)
    assert families == FAMILIES[kind]


def test_a_wider_gripper_takes_what_the_franka_hand_cannot(planner):
    scene = scene_of([meshes.moved(solid_part(Ball(0.05)), (0.5, 0, 0.05))])
    refused = planner.propose(scene)
    assert not refused.grasps and "too wide" in refused.reason
    wide = replace(planner, settings=GraspSettings(gripper=GripperSettings(opening=0.14)))
    assert wide.propose(scene).grasps[0].opening > 0.1


@pytest.mark.parametrize("seed", range(4))
def test_no_finger_is_planned_into_any_box_of_a_tight_row(planner, seed):
    rng, things, shapes, y = np.random.default_rng(seed), [], [], -0.12
    for _ in range(4):
        size = rng.uniform((0.03, 0.03, 0.03), (0.12, 0.06, 0.1))
        place = rng.uniform(0.48, 0.52), y + size[1] / 2
        things.append(box(size, *place))
        shapes.append(Shape("cuboid", Cuboid(*size), transform(np.eye(3), (*place, size[2] / 2))))
        y += size[1] + rng.uniform(0, 0.03)
    grasps = planner.propose(scene_of(*things)).grasps
    assert grasps
    for grasp in grasps:
        points = finger_points(grasp)
        others = [s for i, s in enumerate(shapes, start=1) if i != grasp.target.label]
        assert points[:, 2].min() > 0.001
        assert min(shape.distance(points).min() for shape in others) > 0
    assert shapes[grasps[0].target.label - 1].distance(finger_points(grasps[0])).min() > 0.002


def test_a_finger_may_enter_its_targets_shadow_but_no_others(planner):
    # Both can be spanned only along x, the line of sight, so the far finger is hidden.
    low = box((0.04, 0.14, 0.05), 0.45)
    assert planner.propose(scene_of(low)).grasps[0].target.label == 1
    screened = planner.propose(scene_of(low, box((0.02, 0.3, 0.09), 0.52)))
    assert 1 in [each.label for each in screened.objects]
    assert {grasp.target.label for grasp in screened.grasps} == {2}


def test_what_lies_under_something_is_left_for_later(planner):
    plank = box((0.2, 0.04, 0.03))
    found = planner.propose(scene_of(plank, box((0.03, 0.15, 0.03), z=0.03)))
    assert found.grasps[0].target.label == 2
    assert all(
        g.quality < 0.35 * found.grasps[0].quality for g in found.grasps if g.target.label == 1
    )


def test_the_best_grasp_is_square_and_over_the_centre_of_mass(planner):
    best = planner.propose(scene_of(box((0.04, 0.2, 0.05)))).grasps[0]
    assert np.linalg.norm(best.position[:2] - (0.5, 0)) < 0.012
    assert abs(best.rotation[0, 1]) > 0.99 and best.rotation[2, 2] < -0.95


def test_a_named_part_is_grasped_or_the_reason_is_given(planner):
    ear = meshes.moved(meshes.arc(0.03, 0.012, -1.7, 1.7), (0.04, 0, 0), (np.pi / 2, 0, 0))
    mug = [meshes.vessel(0.04, 0.04, 0.1), ear]
    scene = scene_of([meshes.moved(part, (0.5, 0, 0.05), (0, 0, 1.2)) for part in mug])
    grasps = planner.propose(scene, "ring").grasps
    assert {grasp.part.kind for grasp in grasps} == {"ring"}
    assert np.linalg.norm(grasps[0].position[:2] - (0.5, 0)) > 0.05
    assert planner.propose(scene, "sphere").reason == "no sphere is seen"


def test_a_handle_that_barely_shows_or_is_cut_from_its_mug_is_still_found(planner):
    ear = meshes.moved(meshes.arc(0.03, 0.012, -1.7, 1.7), (0.04, 0, 0), (np.pi / 2, 0, 0))
    cup, ear = (
        meshes.moved(part, (0.5, 0, 0.05), (0, 0, 3.0))
        for part in (meshes.vessel(0.04, 0.04, 0.1), ear)
    )
    for things in ([[cup, ear]], [[cup], [ear]]):
        best = planner.propose(scene_of(*things), "ring").grasps[0]
        assert best.position[0] < 0.45 and abs(best.rotation[1, 1]) > 0.8
    assert planner.propose(scene_of([cup]), "ring").reason == "no ring is seen"


def test_what_no_primitive_fits_is_grasped_from_above(planner):
    crescent = [meshes.moved(meshes.arc(0.07, 0.035, -1.3, 1.3), (0.45, 0, 0.0175))]
    plain = replace(planner, settings=GraspSettings(ranking="top-down"))
    best = plain.propose(scene_of(crescent)).grasps[0]
    assert best.family == "top-down" and best.part is None
    assert np.linalg.norm(best.position[:2] - (0.45, 0)) == pytest.approx(0.07, abs=0.005)


def test_a_failed_grasp_is_not_repeated_until_its_object_has_moved(planner):
    size, failures = (0.04, 0.1, 0.04), []
    scene = scene_of(box(size))
    while (found := planner.propose(scene, failures=failures)).grasps:
        assert all(
            np.linalg.norm(found.grasps[0].position - f.grasp.position) > 0.02 for f in failures
        )
        failures.append(Failure(found.grasps[0], scene.frame))
    assert len(failures) > 1 and "failed already" in found.reason
    moved = scene_of(box(size, 0.52))
    assert planner.propose(moved, failures=failures).grasps
    mask = scene.detections == 1
    assert is_gone(mask, scene.frame, scene_of().frame)
    assert not is_gone(mask, scene.frame, render_things([box(size)], seed=1)[0])


def test_the_papers_rankings_prefer_near_and_upright_grasps(planner):
    grasps = planner.propose(scene_of(box((0.2, 0.04, 0.1)))).grasps
    reach = {grasp: np.linalg.norm(grasp.position) for grasp in grasps}
    mixed, staged = (ranked(grasps, ranking, np.zeros(3)) for ranking in ("mc", "ts"))
    assert set(mixed) == set(staged) == set(grasps)
    assert set(staged[:10]) == set(sorted(grasps, key=reach.get)[:10])
    assert staged[0].rotation[2, 2] < staged[9].rotation[2, 2]
    assert mixed[0].rotation[2, 2] < -0.99 and reach[mixed[0]] < reach[grasps[0]] - 0.05
