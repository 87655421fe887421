"""The real driver and SDK against franky-sim. `test_franka.py` runs these with only loopback."""

import os
import socket
import struct
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import psutil
import pytest
from scipy.spatial import KDTree

from jostle.collector.episode import EpisodeRunner
from jostle.core.errors import ArmLost, Collision, InputError, MotionError, UserStop
from jostle.models.depth_segmenter import DepthSegmenter
from jostle.robot.contract import check_arm
from jostle.robot.deadlines import Stopwatch, with_deadlines
from jostle.robot.devices import Devices
from jostle.robot.heightmap import ClearTable
from jostle.robot.motion import from_above, plan, posture_of, to_park
from jostle.workflow.config import load_config
from tests.drivers.franka_box import ADDRESS, control_box
from tests.helpers import render_boxes

assert [name for _, name in socket.if_nameindex()] == ["lo"], "franky-sim binds every interface"

SETTINGS = load_config(
    None,
    [
        f"collector.{each}"
        for each in (
            f"arm={{type: franka, address: {ADDRESS}, realtime: false}}",
            "camera={type: realsense, serial: 1}",
            "robot={model: fr3, table_height: 0, keep_out: [], park: [0.36, -0.1, 0.2]}",
            "robot.workspace={low: [0.28, -0.26, 0], high: [0.72, 0.2, 0.45]}",
            *("robot.free_speed=0.5", "robot.contact_speed=0.1"),
            "robot.deadlines.arm=120",  # On a busy machine, franky-sim is slower than real time.
            *("pushes=1", "grasps=1", "policy=random", "grasping.ranking=top-down"),
        )
    ],
).collector
ROBOT, BLOCK = SETTINGS.robot, (0.04, 0.04, 0.05)
PARK = to_park(ROBOT)
ASIDE = from_above(PARK.position + np.array([0.08, 0.1, -0.03]), 0.4, 0.0)


@pytest.fixture(scope="module")
def running():
    with control_box(posture_of(PARK, ROBOT.body), [(BLOCK, 0.5, 0.05)]) as ask:
        yield ask


@pytest.fixture
def box(running):
    running("clear")
    with opened(running) as (arm, _):
        if np.linalg.norm(ROBOT.body.tips(arm.joints()) - PARK.position) > 0.002:
            assert arm.follow(way(arm, PARK))
    running("clear")
    return running


@contextmanager
def opened(box, robot=ROBOT):
    with SETTINGS.arm.open(robot) as devices:
        yield devices
    assert not box("seen")["is_moving"]


def way(arm, move):
    return plan(arm.joints(), move, ClearTable(()), ROBOT)


def motions(box):
    commands = box("seen")["commands"]
    return sum(commands[name] for name in ("Move", "GripperMove", "GripperGrasp", "GripperHoming"))


def test_it_keeps_the_contract(box):
    with opened(box) as (arm, gripper):
        assert set(box("seen")["commands"]) == {"SetCollisionBehavior"}, "opening moves nothing"
        check_arm(arm, gripper, ROBOT)
    assert not box("seen")["commands"]["AutomaticErrorRecovery"]
    assert box("seen")["thresholds"][:3] == [ROBOT.force_limit + 15] * 3


@pytest.mark.parametrize("slow", [False, True])
def test_every_command_lies_on_the_checked_path_and_is_no_faster_than_planned(box, slow):
    with opened(box) as (arm, _):
        planned = way(arm, replace(ASIDE, slow=slow))
        assert arm.follow(planned)
    sent = box("seen")["sent"]
    times = np.linspace(0, planned.times[-1], 4000)
    path = np.column_stack([np.interp(times, planned.times, each) for each in planned.joints.T])
    nearest = path[KDTree(path).query(sent)[1]]
    ours, theirs = (ROBOT.body.spheres(joints, 0.0).centres for joints in (nearest, sent))
    assert np.linalg.norm(ours - theirs, axis=-1).max() < 0.001
    speeds = np.linalg.norm(np.diff(ROBOT.body.tips(sent[::10]), axis=0), axis=1) / 0.01
    assert speeds.max() < 1.1 * (ROBOT.contact_speed if slow else ROBOT.free_speed)
    assert np.abs(np.diff(sent[::5], 2, axis=0)).max() / 0.005**2 < 10, "the arm's own limit"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda joints: np.where(np.arange(len(joints))[:, None] == 5, np.nan, joints), "number"),
        (lambda joints: joints + 0.05, "not where its path begins"),
        (lambda joints: joints - np.linspace(0, 1, len(joints))[:, None] * np.eye(7)[3], "limit"),
    ],
)
def test_a_bad_target_is_never_sent(box, spoil, cause):
    with opened(box) as (arm, gripper):
        planned = way(arm, ASIDE)
        with pytest.raises(MotionError, match=cause):
            arm.follow(replace(planned, joints=spoil(planned.joints)))
        with pytest.raises(MotionError):
            gripper.move(np.nan)
    assert motions(box) == 0


@pytest.mark.parametrize(
    ("fault", "error"), [("reflex", Collision), ("cut", ArmLost), ("user_stop", UserStop)]
)
def test_a_fault_in_mid_motion_ends_with_no_further_motion(box, fault, error):
    with opened(box) as (arm, gripper):
        planned = way(arm, ASIDE)
        box("inject", fault, 300)
        with pytest.raises(error):
            arm.follow(planned)
        if fault != "reflex":
            box("inject", None)  # The button is released, or the cable is back.
        for again in (lambda: arm.follow(planned), lambda: gripper.move(0.05), gripper.grasp):
            with pytest.raises(error):
                again()
        arm.stop()
        assert motions(box) == 1 and not box("seen")["commands"]["AutomaticErrorRecovery"]
        if fault == "reflex":
            arm.recover()
        else:
            with pytest.raises(error):
                arm.recover()
    seen = box("seen")
    assert seen["commands"]["AutomaticErrorRecovery"] == (fault == "reflex")
    assert motions(box) == 1 and len(seen["sent"]) == 300
    assert np.abs(seen["joints"] - planned.joints[-1]).max() > 0.1


@pytest.mark.parametrize(
    ("errors", "is_collision"),
    [
        (("joint_motion_generator_acceleration_discontinuity",), False),
        (
            ("joint_motion_generator_velocity_discontinuity", "controller_torque_discontinuity"),
            False,
        ),
        (("communication_constraints_violation",), False),
        (("joint_reflex", "joint_motion_generator_velocity_discontinuity"), True),
        (("tau_J_range_violation",), True),
    ],
)
def test_lost_packets_are_no_collision_unless_another_error_comes_with_them(
    box, errors, is_collision
):
    with opened(box) as (arm, gripper):
        arm.recover()
        planned = way(arm, ASIDE)
        box("inject", errors, 20)
        for call in (lambda: arm.follow(planned), gripper.grasp):
            with pytest.raises(MotionError, match=errors[0]) as caught:
                call()
            assert isinstance(caught.value, Collision) == is_collision
            assert ("packets were late or lost" in str(caught.value)) != is_collision
        arm.recover()
    assert motions(box) == 1 and box("seen")["commands"]["AutomaticErrorRecovery"] == 1


def test_a_stop_that_is_pressed_and_released_between_two_moves_is_final_too(box):
    with opened(box) as (arm, _):
        planned = way(arm, ASIDE)
        box("inject", "user_stop")
        time.sleep(1)
        box("inject", None)
        with pytest.raises(UserStop):
            arm.follow(planned)
    assert motions(box) == 0


def test_a_reflex_while_it_stands_still_is_told_before_it_can_be_cleared(box):
    with opened(box) as (arm, _):
        arm.recover()
        box("inject", "reflex")
        with pytest.raises(Collision, match="cartesian_reflex"):
            arm.recover()
        assert not box("seen")["commands"]["AutomaticErrorRecovery"]
        arm.recover()


def test_a_force_stops_it_but_one_that_was_there_already_must_grow(box):
    with opened(box) as (arm, _):
        box("inject", 1.2 * ROBOT.force_limit, 200)
        assert arm.follow(way(arm, replace(ASIDE, slow=True))) is False
        assert len(box("seen")["sent"]) < 320
        assert arm.follow(way(arm, PARK)) is True


def test_the_arm_stops_when_its_program_fails(box):
    with ThreadPoolExecutor(1) as pool, pytest.raises(KeyError), opened(box) as (arm, _):
        planned = way(arm, replace(ASIDE, slow=True))
        pool.submit(arm.follow, replace(planned, times=10 * planned.times))
        while len(box("seen")["sent"]) < 100:
            time.sleep(0.01)
        raise KeyError
    assert not box("seen")["is_moving"] and motions(box) == 1
    assert np.abs(box("seen")["joints"] - planned.joints[-1]).max() > 0.1


def threads_that_run(count, box):
    """Each thread's policy, and how often it woke in about so many cycles of the control loop."""

    def wakes():
        threads = (psutil.Process(each.id) for each in psutil.Process().threads())
        return {each.pid: each.num_ctx_switches().voluntary for each in threads}

    def wait_for(cycles):
        while len(box("seen")["sent"]) < cycles:
            time.sleep(0.01)

    wait_for(20)
    before = wakes()
    wait_for(len(box("seen")["sent"]) + count)
    return {id: (os.sched_getscheduler(id), now - before[id]) for id, now in wakes().items()}


@pytest.mark.parametrize("policy", ["SCHED_FIFO", "SCHED_BATCH"])
def test_the_control_loop_and_nothing_of_ours_runs_at_real_time_priority(box, monkeypatch, policy):
    """`SCHED_BATCH` stands in where there are no rights: it needs none, and is inherited alike."""
    if policy == "SCHED_FIFO" and subprocess.run(["chrt", "--fifo", "99", "true"]).returncode:
        pytest.skip("no right to real-time priority")
    monkeypatch.setattr(os, "SCHED_FIFO", wanted := getattr(os, policy))
    with ThreadPoolExecutor(1) as pool, opened(box) as (arm, _):
        planned = way(arm, replace(ASIDE, slow=True))
        pool.submit(arm.follow, replace(planned, times=10 * planned.times))
        threads = threads_that_run(200, box)
        ours = {each.native_id for each in threading.enumerate()}
        loop = max(threads.keys() - ours, key=lambda id: threads[id][1])
        priority = os.sched_getparam(loop).sched_priority
    assert threads[loop][0] == wanted and priority == os.sched_get_priority_max(wanted)
    assert {threads[id][0] for id in ours} == {os.SCHED_OTHER}


def test_a_lack_of_real_time_rights_is_named_on_connecting(box, monkeypatch):
    allowed = os.sched_setscheduler

    def without_rights(thread, policy, parameter):
        if policy == os.SCHED_FIFO:
            raise PermissionError
        allowed(thread, policy, parameter)

    monkeypatch.setattr(os, "sched_setscheduler", without_rights)
    with pytest.raises(InputError, match=r"priority is refused.*rtprio"):
        SETTINGS.arm.model_copy(update={"realtime": True}).open(ROBOT).__enter__()
    with opened(box) as (arm, _):
        assert arm.follow(way(arm, from_above(PARK.position + 0.001, 0.0, 0.0)))


def test_a_panda_is_answered_with_the_command_that_installs_its_build():
    def refuse(server):
        with server.accept()[0] as client:
            command, number = struct.unpack_from("<II", client.recv(64))
            client.sendall(struct.pack("<IIIBH", command, number, 15, 1, 5))
            client.recv(1)

    with socket.create_server(("127.0.0.3", 1337)) as server:
        threading.Thread(target=refuse, args=(server,), daemon=True).start()
        with pytest.raises(InputError) as caught:
            SETTINGS.arm.model_copy(update={"address": "127.0.0.3"}).open(ROBOT).__enter__()
    assert f"`{sys.executable} -m pip install --force-reinstall --no-deps" in str(caught.value)
    assert "/by-robot-server-version/5/ franky-control==2." in str(caught.value)


def test_what_keeps_it_from_starting_is_named(box):
    with pytest.raises(InputError, match="is an FR3"):
        opened(box, ROBOT.model_copy(update={"model": "panda"})).__enter__()
    with pytest.raises(ArmLost, match=r"no connection to the arm at 127\.0\.0\.2"):
        SETTINGS.arm.model_copy(update={"address": "127.0.0.2"}).open(ROBOT).__enter__()
    box("inject", "locked")
    with opened(box) as (arm, _), pytest.raises(ArmLost, match="unlock"):
        arm.joints()
    assert motions(box) == 0


def test_the_robot_program_pushes_a_block_and_carries_it_to_the_supply(box):
    places = []

    class Camera:
        def capture(self):
            ((x, y, _, yaw),) = box("seen")["blocks"]
            places.append(np.array([x, y]))
            return replace(render_boxes([(BLOCK, x, y, yaw)], len(places))[0], time=time.time())

        def exposures(self, count):
            return []

    with opened(box) as (arm, gripper):
        devices = Devices(arm, gripper, Camera())
        devices = with_deadlines(devices, ROBOT.deadlines, lambda: False, Stopwatch())
        runner = EpisodeRunner(
            devices, DepthSegmenter(), "depth", SETTINGS, np.random.default_rng(0)
        )
        runner.run()
    push, grasp = runner.episode.actions
    stroke = np.subtract(push.end, push.start)[:2]
    assert push.completed and (places[1] - places[0]) @ stroke / np.linalg.norm(stroke) > 0.02
    assert grasp.outcome == "taken" and grasp.width == pytest.approx(BLOCK[0], abs=0.006)
    assert SETTINGS.areas()[1].contains(np.append(places[2], 0))
