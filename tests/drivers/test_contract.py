import tomllib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from jostle.core.errors import InputError
from jostle.robot.contract import check_arm, check_camera
from jostle.robot.settings import RobotSettings
from jostle.sim.cell import simulated_cell
from jostle.sim.settings import SimSettings
from jostle.workflow.config import load_config
from tests.drivers.packages import install
from tests.drivers.recordings import write_recording
from tests.helpers import render_boxes
from tests.robot.sweeps import LAB, sent_for

EXAMPLE = Path(__file__).parents[2] / "examples/gantry"
ROBOT = RobotSettings()


@pytest.fixture
def cell():
    with simulated_cell(SimSettings(), ROBOT, np.random.default_rng(0), lambda *_: []) as cell:
        yield cell


def test_the_simulator_keeps_the_contract(cell):
    check_arm(cell.arm, cell.gripper, ROBOT)
    check_camera(cell.camera)


def test_the_realsense_driver_keeps_the_contract(tmp_path):
    write_recording(file := tmp_path / "still.db3", [render_boxes([], seed)[0] for seed in (0, 1)])
    camera = f"collector.camera={{type: RealSense, recording: {file}, serial: null}}"
    with load_config(*LAB[:1], [*LAB[1], camera]).collector.camera.open() as opened:
        check_camera(opened)


def test_drivers_that_break_it_are_told_how(cell):
    def but(device, **changes):
        return SimpleNamespace(**{name: getattr(device, name) for name in dir(device)} | changes)

    def in_millimetres():
        return replace(frame := cell.camera.capture(), depth=1000 * frame.depth)

    old = cell.camera.capture()
    with pytest.raises(AssertionError, match="newer than its call"):
        check_camera(but(cell.camera, capture=lambda: old))
    with pytest.raises(AssertionError, match="in metres"):
        check_camera(but(cell.camera, capture=in_millimetres))
    with pytest.raises(AssertionError, match="returns at the end"):
        check_arm(but(cell.arm, follow=lambda _: True), cell.gripper, ROBOT)
    with pytest.raises(AssertionError, match="from another thread"):
        check_arm(but(cell.arm, stop=lambda: None), cell.gripper, ROBOT)


def test_the_worked_example_plugs_in_keeps_the_contract_and_gets_plans(tmp_path, monkeypatch):
    changes = ["collector.arm=null", "collector.arm={type: gantry, port: usb0}"]
    changes = [*LAB[1], *changes, "collector.robot.model=gantry"]
    with pytest.raises(InputError, match="type must be one of those installed: franka"):
        load_config(LAB[0], changes)
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    install(monkeypatch, tmp_path, project["entry-points"], EXAMPLE)
    config = load_config(LAB[0], changes)
    (saved := tmp_path / "saved.yaml").write_text(config.as_yaml())
    assert load_config(saved) == config
    settings = config.collector
    with settings.arm.open(settings.robot) as (arm, gripper):
        check_arm(arm, gripper, settings.robot)
    frame, ids = render_boxes([((0.05,) * 3, 0.5, 0.1, 0.3)])
    sent = sent_for(frame, ids, settings.over_table(), np.random.default_rng(0))
    assert sent.actions == {"push", "grasp"} and sent.motions[0].joints.shape[1] == 6
