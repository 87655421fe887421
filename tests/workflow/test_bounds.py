"""Retries, deadlines and logs are bounded."""

import logging
import os
from dataclasses import replace
from unittest.mock import Mock

import pytest

from jostle.collector.attempt import AttemptResult
from jostle.core.errors import ArmLost, CameraError, Collision, InputError, RetriesSpent
from jostle.workflow.cluster import ray_logs
from jostle.workflow.config import load_config
from jostle.workflow.loop.cell_schedule import CellSchedule, ending
from jostle.workflow.supervisor import logs
from jostle.workflow.supervisor.messages import End, Job, Line
from jostle.workflow.supervisor.restart_policy import CellRetries


def test_waits_double_up_to_a_limit_and_only_a_whole_episode_starts_them_over():
    retries, dark = CellRetries(10, 1), AttemptResult("cut short", CameraError("dark"))
    assert [retries.after(dark) for _ in range(3)] == [1, 2, 4] and not retries.is_ready
    assert (
        retries.after(AttemptResult()),
        retries.after(dark),
        retries.after(AttemptResult("whole")),
    ) == (0, 8, 0)
    assert [retries.after(dark) for _ in range(10)][-3:] == [128, 256, 300]
    with pytest.raises(RetriesSpent, match=r"11 tries.*dark"):
        retries.after(dark)


def test_an_arm_that_keeps_colliding_gets_three_tries():
    retries, hit = CellRetries(10, 0), AttemptResult(error=Collision("hit"))
    retries.after(hit), retries.after(AttemptResult(error=CameraError("dark"))), retries.after(hit)
    with pytest.raises(RetriesSpent, match="hit"):
        retries.after(hit)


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
    for age in range(400):
        (file := tmp_path / f"worker-{age}.out").write_text("x")
        os.utime(file, (0, 1e9 - age))
    ray_logs.trim(tmp_path)
    assert {file.name for file in tmp_path.iterdir()} == {f"worker-{n}.out" for n in range(300)}


@pytest.mark.parametrize(
    "url", ["file:///s3cret", "s3cret", "http://a:s3cret@b", "http://a:s3cret"]
)
def test_a_webhook_that_is_no_plain_web_address_is_refused_without_being_shown(url):
    with pytest.raises(InputError, match=r"run\.webhook") as error:
        load_config(None, [f"run.webhook={url}"])
    assert "s3cret" not in str(error.value)


def test_a_robot_that_was_given_up_stays_so_under_a_new_driver_and_a_stop_hides_no_cause(store):
    def shift(job):
        return CellSchedule(job, store, line := Line(Mock(), job), "robot"), line.report

    first, report = shift(job := Job(store.path, load_config()))
    first.ended(AttemptResult(error=ArmLost("gone")))
    second, _ = shift(job := replace(job, restarted=True, given_up=report.given_up))
    assert second.seconds_of_work(wanted=True) is None
    assert ending(job, [second], {"stop"}, 0) == End("arm_lost", "gone")
