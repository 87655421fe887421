"""A trajectory as waypoints that franky's planner can join without leaving the path.

It joins two in whatever way its limits allow. Asked for more than those, it backs up for a run-up.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from jostle.core.arrays import Array
from jostle.robot.devices import Trajectory

PERIOD_S = 0.05
_TICKS = 10
_ACCELERATION = 2.0
"""Joints speed up by at most this many radians a second squared: half of the planner's limit."""
_SHORTEST_RAMP_S = 0.2


def waypoints(trajectory: Trajectory) -> tuple[Array, Array]:
    """Return (N, J) positions and velocities, `PERIOD_S` apart, on the path and never faster."""
    joints, times = trajectory.joints, trajectory.times
    speeds: Array = np.diff(joints, axis=0) / np.diff(times)[:, None]
    fastest = float(np.abs(speeds).max())
    ramp, tick = max(_SHORTEST_RAMP_S, 1.5 * fastest / _ACCELERATION), PERIOD_S / _TICKS
    while True:
        periods = int(np.ceil((times[-1] + ramp) / PERIOD_S)) + 1
        clock = np.arange(periods * _TICKS + 1) * tick - ramp / 2 - 2 * tick
        steps = np.interp(clock, times, np.arange(len(times), dtype=float))
        # It is the progress that is smoothed. Smoothing the joints would cut corners.
        steps = uniform_filter1d(steps, round(ramp / tick), mode="nearest")
        dense = np.column_stack([np.interp(steps, range(len(times)), each) for each in joints.T])
        positions, velocities = dense[::_TICKS], np.gradient(dense, tick, axis=0)[::_TICKS]
        velocities[[0, -1]] = 0
        means: Array = np.diff(positions, axis=0) / PERIOD_S
        changes: Array = means - np.stack([velocities[:-1], velocities[1:]])
        if 2 * float(np.abs(changes).max()) / PERIOD_S <= _ACCELERATION:
            return positions, velocities
        times, ramp = 1.2 * times, 1.2 * ramp
