"""franky-sim as a Franka's control box, with the faults that it lacks added at the wire."""

import select
import xml.etree.ElementTree as ET
from collections import Counter
from contextlib import contextmanager
from multiprocessing import get_context

import numpy as np

ADDRESS = "127.0.0.1"
_ERRORS = {
    "joint_reflex": 6,
    "cartesian_reflex": 7,
    "joint_motion_generator_velocity_discontinuity": 14,
    "joint_motion_generator_acceleration_discontinuity": 15,
    "communication_constraints_violation": 25,
    "controller_torque_discontinuity": 32,
    "tau_J_range_violation": 34,
}
"""Their places among libfranka's errors."""


@contextmanager
def control_box(joints, blocks=()):
    """Yields a function that calls a method of `_Box` in its own process, between two ticks."""
    context = get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, tuple(joints), blocks), daemon=True)
    process.start()
    theirs.close()

    def ask(name, *arguments):
        ours.send((name, arguments))
        return ours.recv()

    try:
        ask("seen")
        yield ask
    finally:
        process.kill()
        process.join()


def _serve(pipe, joints, blocks):
    box = _Box(joints, blocks)
    while True:
        if pipe.poll(0 if box.is_busy else 0.002):
            name, arguments = pipe.recv()
            pipe.send(getattr(box, name)(*arguments))
        box.tick()


class _Box:
    def __init__(self, joints, blocks):
        from franky_sim import SimulationServer
        from franky_sim import franka_gripper_protocol as hand
        from franky_sim import franka_robot_protocol as wire
        from franky_sim.mujoco_simulator import MujocoSimulator

        self._wire, self._sim = wire, MujocoSimulator()
        self._sim.init()
        self._robot = self._sim.add_robot(joints, 0.0)
        for index, (size, x, y) in enumerate(blocks):
            place = f"{x} {y} {size[2] / 2}"
            body = ET.SubElement(self._sim.worldbody, "body", name=f"block{index}", pos=place)
            ET.SubElement(body, "freejoint")
            half = " ".join(str(side / 2) for side in size)
            ET.SubElement(body, "geom", type="box", size=half, mass="0.05", friction="0.6")
        self._blocks = len(blocks)
        (server := SimulationServer(self._sim, [ADDRESS])).init()
        (self._server,) = server.robot_servers
        self._server._get_state_bytes = self._state_bytes
        self.clear()
        self.tick()
        for command in (
            *(
                wire.MoveCommand,
                wire.AutomaticErrorRecoveryCommand,
                wire.SetCollisionBehaviorCommand,
            ),
            *(hand.GripperMoveCommand, hand.GripperGraspCommand, hand.GripperHomingCommand),
        ):
            command.handle = lambda *given, how=command.handle: self._handle(how, *given)

    def clear(self):
        """No fault, and nothing seen yet."""
        self._mode, self._force, self._due, self._is_cut = None, 0.0, None, False
        self._commands, self._sent, self._thresholds = Counter(), [], None

    def inject(self, fault, after=None):
        """At once, or after so many milliseconds of motion. A tuple names a reflex's errors."""
        self._due = None if after is None else (fault, len(self._sent) + after)
        if after is None:
            self._strike(fault)

    def seen(self):
        blocks = [self._sim.data.body(f"block{index}") for index in range(self._blocks)]
        return {
            "commands": self._commands,
            "sent": np.array(self._sent),
            "thresholds": self._thresholds,
            "joints": np.array(self._robot.inner_state.q),
            "is_moving": bool(self._server.current_motion_id),
            "blocks": [(*b.xpos, np.arctan2(b.xmat[3], b.xmat[0])) for b in blocks],
        }

    @property
    def is_busy(self):
        fingers = self._server.gripper_server._motion_state.value != "idle"
        speeds = np.abs(self._sim.data.qvel[:9])
        return self._server.current_motion_id or fingers or speeds.max() > 5e-5

    def tick(self):
        server = self._server
        server.process_commands()
        self._sim.step()
        if server.current_motion_id:
            self._sent.append(server._FrankaRobotServer__current_control_command.q_c)
            if self._due and len(self._sent) >= self._due[1]:
                self.inject(self._due[0])
        if not self._is_cut:
            server.send_state()
        if server.current_motion_id:  # In step with the client, which a busy machine may hold up.
            select.select([server._FrankaServer__udp_socket, server._tcp_socket], [], [], 0.05)

    def _strike(self, fault):
        modes, endings, server = self._wire.RobotMode, self._wire.MoveStatus, self._server
        if isinstance(fault, float):
            self._force = fault
            return
        self._errors = ("cartesian_reflex",)
        if isinstance(fault, tuple):
            self._errors, fault = fault, "reflex"
        self._is_cut = fault == "cut"
        self._mode, ending = {
            "reflex": (modes.kReflex, endings.kReflexAborted),
            "user_stop": (modes.kUserStopped, endings.kEmergencyAborted),
            "locked": (modes.kOther, None),
        }.get(fault, (None, None))
        if motion := server.current_motion_id:
            server.stop_motion(send_preemption_signal=False)
            server.reset_current_motion_id()
            if ending:
                move = self._wire.RobotCommand.kMove
                self._wire.BaseCommand.send_response(server._tcp_socket, move, motion, ending)

    def _handle(self, how, command, server):
        name, wire = type(command).__name__.removesuffix("Command"), self._wire
        self._commands[name] += 1
        if name == "SetCollisionBehavior":
            self._thresholds = list(command.upper_force_thresholds_nominal)
        if name == "Move" and self._mode is not None:
            return command.reply(wire.MoveStatus.kCommandNotPossibleRejected)
        if name == "AutomaticErrorRecovery" and self._mode == wire.RobotMode.kReflex:
            self._mode = None
        return how(command, server)

    def _state_bytes(self):
        state = self._server.robot_state
        reflex = self._mode == self._wire.RobotMode.kReflex
        raised = [_ERRORS[name] for name in self._errors] if reflex else []
        errors = tuple(index in raised for index in range(41))
        return state.replace(
            robot_mode=state.robot_mode if self._mode is None else self._mode,
            errors=errors,
            reflex_reason=errors,
            O_F_ext_hat_K=(0.6 * self._force, 0, -0.8 * self._force, 0, 0, 0),
        ).pack_state()
