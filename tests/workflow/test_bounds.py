"""Retries, deadlines and logs are bounded."""

import logging
import os
from dataclasses import replace
from unittest.mock import MagicMock, Mock

import pytest

from jostle.collector.attempt import AttemptResult
from jostle.core.errors import ArmLost, CameraError, Collision, InputError
from jostle.workflow.cluster import ray_logs
from jostle.workflow.config import load_config
from jostle.workflow.loop.cell_schedule import CellSchedule, ending
from jostle.workflow.supervisor import logs
from jostle.workflow.supervisor.messages import End, Job, WatchdogLink


def cell_schedule(job):
    store, link = MagicMock(), WatchdogLink(Mock(), job)
    return CellSchedule(job, store, link, "robot"), link.status


def test_waits_double_up_to_a_limit_and_only_a_whole_episode_starts_them_over(store):
    schedule, status = cell_schedule(Job(store.path, load_config()))
    dark, idle = AttemptResult("cut short", CameraError("dark")), AttemptResult()
    for attempt in (*[dark] * 3, idle, dark, AttemptResult("whole"), *[dark] * 10):
        schedule.ended(attempt)
    waits = 1, 2, 4, 8, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300
    faults = [(note.text, note.retry) for note in status.notes if note.kind == "fault"]
    assert faults == [("The robot: dark", f"again in {wait} s") for wait in waits]
    assert not schedule.restarts.is_ready and not schedule.given_up
    schedule.ended(dark)
    assert str(schedule.given_up) == "11 tries in a row failed; the last because dark"


def test_an_arm_that_keeps_colliding_gets_three_tries(store):
    schedule, _ = cell_schedule(Job(store.path, load_config()))
    for error in (Collision("hit"), CameraError("dark"), Collision("hit"), Collision("hit")):
        assert not schedule.given_up
        schedule.ended(AttemptResult(error=error))
    assert schedule.given_up.cause == "retries_spent"


def test_the_log_keeps_its_newest_lines_within_its_bound(store, monkeypatch):
    logger = logging.getLogger("jostle")
    monkeypatch.setattr(logs, "MAX_BYTES", 1000)
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", True)
    logs.log_to(store)
    for number in range(500):
        logger.info("line %d", number)
    files = sorted(store.work.glob("run.log*"))
    assert sum(file.stat().st_size for file in files) < 2100
    assert "".join(file.read_text() for file in reversed(files)).endswith("line 499\n")


def test_rays_oldest_logs_are_deleted(tmp_path):
    (folder := tmp_path / "session_2027/logs/events").mkdir(parents=True)
    for age in range(400):
        (file := folder / f"worker-{age}.out").write_text("x")
        os.utime(file, (0, 1e9 - age))
    ray_logs.trim_logs(tmp_path)
    assert {file.name for file in folder.iterdir()} == {f"worker-{n}.out" for n in range(300)}


@pytest.mark.parametrize(
    "url", ["file:///s3cret", "s3cret", "http://a:s3cret@b", "http://a:s3cret"]
)
def test_a_webhook_that_is_no_plain_web_address_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match=r"run\.webhook") as error:
        load_config(None, [f"run.webhook={url}"])
    assert "s3cret" not in str(error.value)


def test_a_robot_that_was_given_up_stays_so_under_a_new_coordinator_and_keeps_its_cause(store):
    first, status = cell_schedule(job := Job(store.path, load_config()))
    first.ended(AttemptResult(error=ArmLost("gone")))
    second, _ = cell_schedule(job := replace(job, restarted=True, given_up=status.given_up))
    assert second.seconds_of_work(wanted=True) is None
    assert ending(job, [second], {"stop"}, 0) == End("arm_lost", "gone")
