"""Objects that will not move, and objects that are lost."""

import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from jostle.collector.cell.table_monitor import TableMonitor
from jostle.collector.episode import EpisodeRunner
from jostle.collector.perception import Perception
from jostle.core.segmenter import Segmentation
from jostle.robot.devices import Devices
from jostle.robot.heightmap import Heightmap
from jostle.robot.motion import posture_of, to_park
from jostle.robot.scene import Scene
from jostle.workflow.config import load_config
from jostle.workflow.loop.cell_schedule import CellSchedule
from jostle.workflow.supervisor.messages import Job, WatchdogLink
from tests.collector.persistent import collecting, settings_with
from tests.helpers import render_boxes
from tests.robot.sweeps import Recorder

SETTINGS = settings_with("pushes=13")
BOX, OTHER = ((0.06, 0.12, 0.05), 0.5, 0.1, 0), ((0.05, 0.05, 0.04), 0.45, -0.05, 0)


def cell_showing(scenes):
    """Devices whose camera shows these lists of boxes in turn; and a segmenter that is right."""
    scenes, seen = enumerate(scenes), SimpleNamespace()

    def capture():
        seed, boxes = next(scenes)
        frame, seen.labels = render_boxes(boxes, seed)
        return replace(frame, time=time.time())

    arm = Recorder(posture_of(to_park(SETTINGS.robot), SETTINGS.robot.body))
    devices = Devices(arm, arm, SimpleNamespace(capture=capture))
    return devices, SimpleNamespace(
        segment=lambda _: Segmentation(seen.labels, np.ones(seen.labels.max()))
    )


def test_a_box_that_cannot_move_is_pushed_twice_and_then_only_once_it_has_been_moved():
    moved = (BOX[0], 0.5, 0.115, 0)
    cell, monitor = cell_showing([[BOX]] * 4 + [[moved]] * 3), TableMonitor()

    def pushes():
        runner = EpisodeRunner(*cell, "any", SETTINGS, np.random.default_rng(0), None, monitor)
        runner.run()
        return len(runner.episode.actions), len(monitor.take_notices())

    assert [pushes() for _ in range(3)] == [(2, 1), (0, 0), (2, 1)]


@pytest.mark.parametrize(
    ("after", "lost"),
    [
        ([BOX], 1),
        ([(BOX[0], 0.5, 0.06, 0)], 1),
        ([BOX, (OTHER[0], 0.45, -0.33, 0)], 1),
        ([BOX, (OTHER[0], 0.36, -0.2, 1)], 0),
        ([((0.06, 0.05, 0.12), 0.6, 0.2, 0), OTHER], 0),
    ],
    ids=["gone", "knocked off by another", "out of reach", "carried", "stood on end"],
)
def test_an_object_is_lost_if_it_turns_up_nowhere_in_the_workspace(after, lost):
    devices, segmenter = cell_showing([[BOX, OTHER], after])
    perception = Perception(
        devices, segmenter, SETTINGS.robot, None, TableMonitor(loses_nothing=True)
    )
    for _ in range(2):
        perception.scene(devices.camera.capture())
    notices = perception.table.take_notices()
    assert len(notices) == lost and all("last seen at x 0.4" in each for each in notices)


def test_a_run_is_told_of_an_object_that_falls_off_the_table(store):
    def fall_after_the_first_frame(cell):
        def fall():
            if cell.camera.truth:
                cell.world.place(cell.objects[0], (0.5, -0.8, -0.2), (0, 0, 0, 1))

        cell.camera.before_capture = fall

    with collecting(store, prepare=fall_after_the_first_frame) as seen:
        result = seen.collector.collect()
    link = WatchdogLink(None, job := Job(store.path, load_config(None, [])))
    CellSchedule(job, store, link, "robot").ended(result)
    (text,) = [note.text for note in link.status.notes if note.kind == "notice"]
    assert "an object was lost" in text and result.error is None


def test_a_hole_in_the_depth_that_stays_is_told_of_once():
    frame, labels = render_boxes([BOX])
    blind = replace(frame, depth=frame.depth * (labels == 0))
    scene = Scene(blind, labels, Heightmap(blind, None, 0, SETTINGS.robot), SETTINGS.robot)
    monitor = TableMonitor()
    for _ in range(12):
        monitor.see(scene)
    (notice,) = monitor.take_notices()
    assert "gives no depth" in notice
