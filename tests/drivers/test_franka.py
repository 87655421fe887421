import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from jostle.drivers.franka.waypoints import PERIOD_S, waypoints
from jostle.robot.devices import Trajectory
from tests.workflow.runs import LOOPBACK_ONLY, need_namespaces


def test_the_driver_against_franky_sim_with_only_loopback():
    need_namespaces()
    cases = Path(__file__).with_name("franka_at_the_wire.py")
    command = [
        *LOOPBACK_ONLY,
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        cases,
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


@given(st.integers(3, 60), st.floats(1e-4, 0.2), st.floats(0, 0.05))
def test_waypoints_stay_on_the_path_and_never_ask_for_a_run_up(count, period, step):
    along = np.linspace(0, 1, count)
    joints = step * count * np.column_stack([along, along**2])
    positions, velocities = waypoints(Trajectory(joints, np.arange(count) * period, 20))
    np.testing.assert_allclose(positions[[0, -1]], joints[[0, -1]], atol=1e-9)
    np.testing.assert_allclose(positions[:, 1], np.interp(positions[:, 0], *joints.T), atol=1e-9)
    assert not velocities[[0, -1]].any() and velocities.min() >= -1e-9
    assert np.abs(np.diff(velocities, axis=0)).max() / PERIOD_S <= 2 + 1e-6
