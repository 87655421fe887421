from dataclasses import replace

import numpy as np
import pytest

from jostle.collector.collect import Collector
from jostle.collector.episode import EpisodeRunner
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import InputError, MotionError
from jostle.grasping.settings import GraspSettings, GripperSettings
from jostle.models.starters import starter_folder
from jostle.robot.settings import RobotSettings
from jostle.sim import meshes
from jostle.sim.cell import simulated_cell
from jostle.storage.models.loading import load_segmenter
from jostle.storage.truth import read_truth
from tests.collector.contacts import watch_contacts
from tests.helpers import BODY, verdict


def runner_for(cell, settings, devices=None):
    rng = np.random.default_rng(0)
    return EpisodeRunner(devices or cell.devices, load_segmenter("msmformer"), "m", settings, rng)


def test_an_episode_pushes_then_grasps_and_only_the_fingers_touch_slowly():
    settings = CollectorSettings(pushes=4, grasps=2)
    with simulated_cell(settings.sim, settings.robot, np.random.default_rng(0)) as cell:
        counts, speeds = watch_contacts(cell)
        runner = runner_for(cell, settings)
        runner.run()
        in_bin = sum(cell.world.position(body)[2] < 0 for body in cell.objects)
        resting = BODY.tips(cell.arm.joints())
    episode, truth = runner.episode, cell.camera.truth

    assert [action.kind for action in episode.actions] == ["push"] * 4 + ["grasp"] * 2
    assert [action.before for action in episode.actions] == list(range(6))
    assert len(episode.frames) == 7
    assert sum((truth[i] != truth[i + 1]).sum() > 500 for i in range(4)) >= 3
    assert sum(grasp.success for grasp in episode.actions[4:]) == in_bin > 0
    assert counts["fingers"] > 0 and counts["other links"] == counts["furniture"] == 0
    assert max(speeds) < 1.2 * settings.robot.contact_speed
    np.testing.assert_allclose(resting, settings.robot.park, atol=0.002)


def test_a_push_that_meets_too_much_force_turns_back_and_is_recorded():
    settings = CollectorSettings(pushes=1, grasps=0)

    def anvil(world, _):
        return [world.add([meshes.box((0.08, 0.12, 0.06))], 200, (0.5, 0, 0.03))]

    with simulated_cell(settings.sim, settings.robot, np.random.default_rng(0), anvil) as cell:
        runner = runner_for(cell, settings)
        runner.run()
        resting = BODY.tips(cell.arm.joints())
    assert [push.completed for push in runner.episode.actions] == [False]
    np.testing.assert_allclose(resting, settings.robot.park, atol=0.002)


def test_hitting_something_unseen_ends_all_motion():
    settings = CollectorSettings()
    with simulated_cell(settings.sim, settings.robot, np.random.default_rng(0)) as cell:
        runner = runner_for(cell, settings)
        # A wall beside the parked hand, out of the camera's view.
        cell.world.add([meshes.box((0.02, 0.5, 0.1))], 0, (0.34, -0.25, 0.42))
        with pytest.raises(MotionError, match="did not show"):
            runner.run()
        assert BODY.tips(cell.arm.joints())[0] < 0.34
    assert [push.completed for push in runner.episode.actions] == [False]


def test_the_arm_does_not_move_without_depth():
    settings = CollectorSettings()
    with simulated_cell(settings.sim, settings.robot, np.random.default_rng(0)) as cell:

        class Blind:
            def capture(self):
                frame = cell.camera.capture()
                return replace(frame, depth=0 * frame.depth)

        before = cell.arm.joints()
        with pytest.raises(MotionError):
            runner_for(cell, settings, replace(cell.devices, camera=Blind())).run()
        np.testing.assert_allclose(cell.arm.joints(), before, atol=1e-3)


def test_grasps_are_not_planned_for_a_nimbler_gripper_than_the_cell_has(store):
    settings = CollectorSettings(grasping=GraspSettings(gripper=GripperSettings(opening=0.1)))
    with Collector(store, settings) as collector, pytest.raises(InputError, match="no wider"):
        collector.collect()


def test_a_promoted_model_is_taken_up_between_episodes(store):
    with Collector(store, CollectorSettings(pushes=1, grasps=0)) as collector:
        names = [collector.collect().name]
        for promoted in (True, False):
            store.models.add(starter_folder("msmformer"), verdict(promoted), 1)
        names.append(collector.collect().name)
    assert [store.record(name).actions[0].model for name in names] == ["starter", "model-0001"]
    first, second = (read_truth(store, name) for name in names)
    assert first.shape == (2, 480, 640) and (first != second).any()
    assert [mask.shape for mask in store.read_episode(names[0]).robot_masks] == [(480, 640)] * 2


def test_a_cell_where_nothing_is_safe_stores_nothing_and_says_so(store):
    settings = CollectorSettings(robot=RobotSettings(clearance=0.05), grasps=0)
    with Collector(store, settings) as collector:
        assert "no push or grasp passes" in str(collector.collect().error)
    assert store.episodes() == []
