"""A collector on a small table that it resets itself, with the simulator behind it in reach."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from jostle.collector.collect import Collector
from jostle.sim.fault_injection import FaultInjector
from jostle.workflow.config import load_config
from tests.helpers import BODY

SMALL = (
    *("reset.by=robot", "reset.most_actions=1", "reset.least_objects=2", "reset.most_objects=2"),
    *("reset.fewest_objects=1", "sim.table_objects=3", "pushes=1", "grasps=0", "policy=random"),
    *("grasping.ranking=top-down", "robot.deadlines.camera=5", "robot.deadlines.arm=5"),
)


def settings_with(*changes):
    return load_config(None, [f"collector.{each}" for each in (*SMALL, *changes)]).collector


@contextmanager
def collecting(store, *changes, faults=(), prepare=lambda cell: None):
    """Yields the `collector`, and once it has begun the `cell`, its `injector` and its `calls`."""
    seen = SimpleNamespace(calls=[], settings=settings_with(*changes))

    def logged(device, name):
        call = getattr(device, name)
        setattr(device, name, lambda *given: (seen.calls.append(name), call(*given))[1])

    def injector(cell, *rest):
        seen.cell, seen.injector = cell, FaultInjector(cell, *rest)
        seen.injector.due |= set(faults)
        prepare(cell)
        logged(cell.arm, "follow"), logged(cell.camera, "capture")
        return seen.injector

    with (
        patch("jostle.sim.fault_injection.FaultInjector", injector),
        Collector(store, seen.settings) as collector,
    ):
        seen.collector = collector
        yield seen


def is_parked(seen):
    tips = BODY.tips(seen.cell.arm.joints())
    return np.allclose(tips, seen.settings.robot.park, atol=0.003)


def is_at_rest(cell):
    before = cell.arm.joints()
    cell.world.step(60)
    return np.allclose(cell.arm.joints(), before, atol=2e-3)
