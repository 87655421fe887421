"""The choice of pushes, on staged scenes."""

from dataclasses import replace

import numpy as np
import pytest

from jostle.collector.pushing.choose_push import POLICIES, DoubtPolicy, RandomPolicy
from jostle.collector.pushing.singulation import room_pushes
from jostle.grasping.planner import GraspPlanner
from jostle.grasping.settings import GraspSettings
from jostle.robot import kinematics
from jostle.robot.heightmap import Heightmap
from jostle.robot.scene import Scene
from jostle.vision.depth_filters import denoised
from jostle.vision.masks import renumbered
from jostle.vision.points import resize_exact, resize_frame
from tests.labeling import scenes
from tests.labeling.staging import ROBOT, Stage, hand

LENGTH = 0.05
PARK = np.array(ROBOT.park)


def seen(frame, detections):
    joints = kinematics.top_down_joints(PARK, kinematics.nearest_yaw(PARK, 0.0))
    return Scene(frame, renumbered(detections), Heightmap(frame, joints, 0, ROBOT), ROBOT)


def direction(plan):
    stroke = (plan.end - plan.start)[:2]
    return stroke / np.linalg.norm(stroke)


@pytest.fixture(scope="module")
def pair():
    """A carton (1) and a block (2) touch side by side along y; a lemon (3) lies alone. The
    second frame follows a push that parts the two, and by the third all have moved."""
    with Stage(8) as stage:
        stage.put(stage.printed(scenes.CARTON, 51), 0.48, -0.08)
        block = stage.put(scenes.BLOCK, 0.49, -0.005)
        stage.put(scenes.LEMON, 0.52, 0.17)
        stage.shoot()
        stage.push(block, (0.07, 0.02), 0.2)
        stage.shoot()
        stage.move(1, (-0.03, -0.04), (0, 0, 0.3))
        stage.move(3, (-0.04, -0.01), (0, 0, 0.4))
        stage.shoot()
        return stage.scene()


@pytest.mark.parametrize("seen_as_one", [False, True])
def test_the_first_push_slides_one_of_a_doubtful_pair_past_the_other(pair, seen_as_one):
    ids = pair.truth[0]
    scene = seen(pair.episode.frames[0], np.where(seen_as_one & (ids == 2), 1, ids))
    plan = next(DoubtPolicy(LENGTH, np.random.default_rng(0)).plans(scene, []))
    assert plan.end[1] < 0.08, "it pushes the lemon"
    assert abs(direction(plan)[0]) > 0.5, "it drives one into the other"


def test_pushing_ends_once_the_pair_has_parted_and_all_have_moved(pair):
    policy, going = DoubtPolicy(LENGTH, np.random.default_rng(0)), []
    for index in (0, 0, 1, 2):
        scene = seen(pair.episode.frames[index], pair.truth[index])
        going.append(next(policy.plans(scene, []), None) is not None)
    assert going == [True, True, True, False]


def test_nothing_is_pushed_or_grasped_near_a_hand():
    with Stage(2) as stage:
        stage.put(scenes.BLOCK, 0.5, 0.07)
        stage.put(scenes.BLOCK, 0.45, -0.17)
        frame, ids = stage.view(passing=hand(0.5, 0.23, 0.02))
    scene, rng = seen(frame, ids), np.random.default_rng(0)
    pushes = [p for policy in POLICIES.values() for p in policy(LENGTH, rng).plans(scene, [])]
    pushes += room_pushes(scene, [], LENGTH, rng)
    grasps = GraspPlanner.load(GraspSettings()).propose(scene).grasps
    assert pushes and grasps
    assert max(*(p.end[1] for p in pushes), *(p.position[1] for p in grasps)) < 0.02


def test_cropping_the_depth_of_a_large_image_does_not_hide_what_reaches_in():
    with Stage(2) as stage:
        frame, ids = stage.view(passing=hand(0.5, 0.23, 0.02))
    large = resize_frame(frame, 3)
    large = replace(large, depth=denoised([large.depth]))
    scene = seen(large, resize_exact(ids, large.depth.shape))
    assert scene.may_touch(np.array([(0.5, 0.23, 0), (0.5, -0.2, 0)])).tolist() == [False, True]


def test_random_pushes_go_on_without_doubt_and_in_all_directions(pair):
    scene = seen(pair.episode.frames[1], pair.truth[1])
    plans = list(RandomPolicy(LENGTH, np.random.default_rng(0)).plans(scene, pair.episode.actions))
    assert len({tuple(np.sign(direction(plan))) for plan in plans}) == 4


@pytest.mark.parametrize("policy", [DoubtPolicy, RandomPolicy])
def test_an_object_near_the_edge_of_reach_is_never_pushed_outwards(policy):
    with Stage(1) as stage:
        stage.put(scenes.BLOCK, 0.5, 0.2)
        frame, ids = stage.view()
    plans = list(policy(LENGTH, np.random.default_rng(0)).plans(seen(frame, ids), []))
    assert plans and max(0.2 + LENGTH * direction(plan)[1] for plan in plans) < 0.22
