"""Faults of the cell: after each, the robot either collects again or stays at rest."""

import threading
import time
from dataclasses import replace

import numpy as np
import pytest

from jostle.collector.collect import Collector
from jostle.collector.settings import CollectorSettings
from jostle.core.errors import (
    ArmLost,
    CameraError,
    CameraMoved,
    CellFault,
    Collision,
    MotionError,
    StoreRefused,
    UserStop,
)
from jostle.models.starters import WEIGHTS, starter_folder
from jostle.robot.deadlines import Stopwatch, with_deadlines
from jostle.robot.devices import Trajectory
from jostle.robot.settings import DeadlineSettings
from jostle.sim import meshes
from jostle.sim.cell import simulated_cell
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store
from tests.collector.contacts import watch_contacts
from tests.collector.persistent import collecting, is_at_rest, is_parked
from tests.helpers import BODY, verdict


def strike_at(seen, fault, call, number):
    """Make the fault due at a device's nth call from now."""

    class Counting(list):
        def append(self, name):
            super().append(name)
            if name == call and self.count(call) == number:
                seen.injector.due.add(fault)

    seen.calls = Counting()


def recovers(seen, store):
    """It looks before it moves, and makes a whole episode."""
    seen.calls = []
    result = seen.collector.collect(attempt=1)
    assert result.error is None and store.record(result.name).actions
    assert seen.calls[0] == "capture" and is_parked(seen)


def test_the_robot_recovers_from_each_fault_of_the_camera_and_the_arm(store):
    with collecting(store) as seen:
        for fault, call, number, error, words in [
            ("camera_hangs", "capture", 1, CameraError, "did not answer in 5 s"),
            ("camera_disconnects", "capture", 1, CameraError, "disconnected"),
            ("camera_repeats", "capture", 1, CameraError, "repeats a frame"),
            ("camera_dark", "capture", 1, CameraError, "dark"),
            ("arm_collides", "follow", 3, Collision, "collision"),
            ("arm_refuses", "follow", 4, MotionError, "refused"),
        ]:
            strike_at(seen, fault, call, number)
            result = seen.collector.collect()
            assert isinstance(result.error, error) and words in str(result.error), fault
            assert is_at_rest(seen.cell) and is_parked(seen) == (call == "capture")
            recovers(seen, store)


def test_a_dropped_object_is_recorded_and_a_stuck_one_is_set_down_again(store):
    grasping = "pushes=0", "grasps=1"
    with collecting(store, *grasping) as seen:
        for fault, outcome in (("object_drops", "dropped"), ("object_sticks", "fault")):

            def arm(stage, _, fault=fault):
                if stage == "looking":
                    seen.injector.due.add(fault)

            result = seen.collector.collect(arm)
            assert store.record(result.name).actions[-1].outcome == outcome
        assert "stays on the fingers" in str(result.error)
        recovers(seen, store)
        assert all(0 < seen.cell.world.position(body)[2] < 0.1 for body in seen.cell.objects)


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("arm_disconnects", ArmLost),
        ("arm_hangs", ArmLost),
        ("arm_stopped", UserStop),
        ("camera_moves", CameraMoved),
    ],
)
def test_what_cannot_be_mended_leaves_the_arm_at_rest(store, fault, error):
    with collecting(store, "robot.deadlines.arm=2") as seen:
        strike_at(seen, fault, "follow", 2)
        assert isinstance(seen.collector.collect().error, error)
        assert is_at_rest(seen.cell)
        if fault != "arm_hangs":  # Nor does another try clear it.
            seen.calls = []
            assert isinstance(seen.collector.collect().error, error)
            assert "follow" not in seen.calls


@pytest.mark.parametrize("moves", [3, 5, 7, 9])
def test_a_new_process_sets_down_what_the_last_was_holding_and_touches_nothing_else(store, moves):
    grasping = "pushes=0", "grasps=1"
    with collecting(store, *grasping) as seen:

        def arm(stage, _):
            if stage == "looking":
                strike_at(seen, "arm_disconnects", "follow", moves)

        seen.collector.collect(arm)
        assert seen.cell.gripper.width() > 0.005
    touches = []
    with collecting(store, *grasping, prepare=lambda c: touches.extend(watch_contacts(c))) as seen:
        assert seen.collector.collect(seconds=0).error is None
        assert seen.calls[0] == "capture" and is_parked(seen)
        places = np.array([seen.cell.world.position(body) for body in seen.cell.objects])
    assert seen.settings.robot.workspace.contains(places).all() and places[:, 2].max() < 0.1
    assert touches[0]["furniture"] == touches[0]["other links"] == 0


def test_a_leaning_hand_finds_its_park_though_the_straight_way_flips_the_wrist(store):
    joints = np.array([-0.394, -0.187, 0, -2.804, 1.403, 2.958, -0.926])
    with collecting(store, prepare=lambda cell: cell.arm.put(joints)) as seen:
        assert seen.collector.collect(seconds=0).error is None and is_parked(seen)


def test_the_arm_stays_still_while_something_moves_in_to_its_hand(store):
    with collecting(store, "reset.still_seconds=0.2") as seen:
        strike_at(seen, "arm_collides", "follow", 1)
        seen.collector.collect()
        cell, tips = seen.cell, BODY.tips(seen.cell.arm.joints())
        forearm, capture = cell.world.add([meshes.box((0.06, 0.9, 0.05))], 0), cell.camera.capture

        def waving():
            sway = 0.03 * (seen.calls.count("capture") % 2)
            cell.world.place(forearm, (tips[0] + 0.08 + sway, tips[1] + 0.52, tips[2] - 0.05))
            return capture()

        cell.camera.capture, seen.calls = waving, []
        assert "reaches in" in str(seen.collector.collect().error) and "follow" not in seen.calls


def test_an_order_to_halt_stops_a_motion_that_is_under_way():
    settings, halt = CollectorSettings(), threading.Event()
    with simulated_cell(settings.sim, settings.robot, np.random.default_rng(0)) as cell:
        arm = with_deadlines(cell.devices, DeadlineSettings(), halt.is_set, Stopwatch()).arm
        start, step = arm.joints(), cell.world.step
        cell.world.step = lambda: (step(), time.sleep(0.01), halt.set())
        swing = Trajectory(np.array([start, start - np.eye(7)[0]]), np.array([0, 10]), 30)
        with pytest.raises(UserStop):
            arm.follow(swing)
        assert 0 < start[0] - arm.joints()[0] < 0.5
        with pytest.raises(UserStop):
            arm.follow(replace(swing, joints=None))


@pytest.mark.parametrize("order", ["halt", "pause"])
def test_an_order_keeps_the_frames_taken_so_far(store, order):
    (control := RunControl(store)).begin()
    with Collector(store, CollectorSettings(pushes=5, policy="random")) as collector:
        result = collector.collect(lambda stage, done: done and control.give(order))
    record = store.record(result.name)
    assert (len(record.frame_names), len(record.actions)) == (2, 1) and "stopped" in record.fault


def test_a_cell_has_one_collector_whatever_the_store(store, tmp_path):
    settings = CollectorSettings(cell=f"table-{time.time_ns()}")
    with Collector(store, settings):
        with pytest.raises(StoreRefused, match="another run is using the cell"):
            Collector(Store.create(tmp_path / "other"), settings).__enter__()
        with pytest.raises(CellFault, match="still holds the cell"):
            Collector(store, CollectorSettings()).__enter__()
    with Collector(Store(tmp_path / "other"), settings):
        pass


def test_a_damaged_model_is_passed_over_for_the_one_before(store):
    name = store.models.add(starter_folder("msmformer"), verdict(True), 1).name
    (store.models.folder(name) / WEIGHTS).write_bytes(b"")
    with Collector(store, CollectorSettings(pushes=0, grasps=0)) as collector:
        assert store.record(collector.collect().name).model == "starter"
