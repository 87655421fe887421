"""How a run ends, and what it then says. These use `jostle collect`, which needs no Ray."""

import json
import os
import re
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from jostle.report.night import Night
from jostle.robot.settings import RobotSettings
from jostle.storage.inspection import status, verify
from jostle.storage.run.journal import Journal
from jostle.storage.store import Store
from jostle.workflow.supervisor import webhook
from tests.collector.persistent import SMALL
from tests.helpers import BODY, contents
from tests.workflow.runs import NAMESPACE, tracing

PERSISTENT = (*(f"collector.{each}" for each in SMALL), "run.first_wait_seconds=0.05")


def collect(runs, *options, settings=(), **more):
    return runs.start(*options, name="collect", settings=(*PERSISTENT, *settings), **more)


def tips(runs):
    table = json.loads((runs.store / "work/cells/0/table.json").read_text())
    return BODY.tips(np.array(table["joints"]))


@contextmanager
def listening(*answers):
    """A server on loopback, and the bodies that it is sent."""
    bodies, answers = [], list(answers)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(answers.pop(0))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/hooks/s3cret", bodies
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("settings", "cause", "words"),
    [
        (["collector.sim.faults=[arm_disconnects]"], "arm_lost", "connection to the arm"),
        (["collector.sim.faults=[camera_dark]", "run.retries=2"], "retries_spent", "3 tries.*dark"),
        (["run.keep_free_gb=1e9"], "disk_full", "GB free"),
    ],
)
def test_what_ends_a_run_is_in_status_and_goes_to_the_webhook(runs, settings, cause, words):
    with listening(200) as (url, bodies):
        settings = *settings, "collector.sim.fault_chance=1", f"run.webhook={url}"
        assert collect(runs, settings=settings).wait(120) == 1
    run = json.loads(runs.jostle("status", "--json")[1])["run"]
    assert (run["state"], run["cause"]) == ("ended", cause)
    assert re.search(words, run["reason"])
    assert runs.output.splitlines()[-1] == f"jostle: {run['reason']}"
    assert [(body["cause"], run["reason"] in body["text"]) for body in bodies] == [(cause, True)]
    assert not any(b"s3cret" in each for each in contents(runs.store).values())
    assert runs.alive() == []
    (seen,) = Night.last_of(Store(runs.store), []).runs
    assert (seen.cause, seen.failed, len(seen.faults)) == (cause, True, run["faults"])


def test_a_run_keeps_its_cause_in_a_folder_whose_name_is_not_utf8(runs):
    runs.store = runs.store.with_name(os.fsdecode(b"caf\xe9"))
    collect(runs, settings=["run.keep_free_gb=1e9"]).wait(120)
    assert status(Store(runs.store))["run"]["cause"] == "disk_full"


@pytest.mark.parametrize(("answers", "problem"), [((503, 204), None), ((302,), "it answered 302")])
def test_a_webhook_is_tried_again_but_never_follows_a_redirect(answers, problem):
    with listening(*answers) as (url, bodies):
        assert webhook.call_webhook(url, {"a": 1}) == problem
    assert bodies == [{"a": 1}] * len(answers)


@pytest.mark.slow
def test_a_collector_that_hangs_past_the_end_of_the_time_is_replaced_just_to_park_the_arm(runs):
    run = collect(runs, "--hours=0.008", settings=["run.stall_seconds=30"])

    def in_mid_air():
        there = (runs.store / "work/cells/0/table.json").exists()
        return there and np.linalg.norm(tips(runs) - RobotSettings().park) > 0.1

    (coordinator,) = runs.wait_for(lambda: runs.playing("coordinator"))
    while True:
        runs.wait_for(in_mid_air, 0.01)
        coordinator.suspend()
        if in_mid_air():
            break
        coordinator.resume()
    assert run.wait(200) == 0 and "no sign of life for 30 s" in runs.output
    assert status(Store(runs.store))["run"]["cause"] == "time_up"
    np.testing.assert_allclose(tips(runs), RobotSettings().park, atol=0.003)


@pytest.mark.slow
def test_ctrl_c_keeps_the_frames_so_far_and_pause_holds_the_robot(runs):
    run = collect(runs, settings=["collector.pushes=100"])
    table = runs.store / "work/cells/0/table.json"
    runs.wait_for(table.exists)
    assert runs.jostle("pause")[0] == 0
    held = table.stat().st_mtime_ns
    np.testing.assert_allclose(tips(runs), RobotSettings().park, atol=0.003)
    assert "The run is paused" in runs.jostle("status")[1] and table.stat().st_mtime_ns == held

    count = len((store := Store(runs.store)).episodes())
    assert runs.jostle("resume")[0] == 0
    moves = set()
    runs.wait_for(lambda: moves.add(table.stat().st_mtime_ns) or len(moves) > 45, 0.005)
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(60) == 130 and "Traceback" not in runs.output
    assert len(store.episodes()) == count + 1 and verify(store) == []
    assert 0 < len(store.record(store.episodes()[-1]).actions) < 100
    kinds = [event.kind for event in Journal(store).events() if event.kind != "alive"]
    assert kinds == ["began", "paused", "resumed", "ended"]
    assert runs.jostle("stop")[1].startswith(
        f"jostle: {runs.store}: no run is going; the last ended"
    )


def test_a_store_that_a_newer_release_takes_over_is_written_no_more(runs):
    run = collect(runs)
    runs.wait_for((runs.store / "work/cells/0/table.json").exists)
    root = json.loads((runs.store / "zarr.json").read_text())
    (runs.store / "zarr.json").write_text(json.dumps(root | {"attributes": {"jostle_format": 99}}))
    before = contents(runs.store / "episodes")
    assert run.wait(60) == 1 and "newer Jostle" in runs.output
    assert (
        contents(runs.store / "episodes") == before and "newer Jostle" in runs.jostle("status")[1]
    )


@pytest.mark.slow
def test_a_disk_that_fills_without_warning_ends_the_run_and_harms_nothing(runs, tmp_path):
    tracing(tmp_path)  # Skips where there are no namespaces.
    runs.store.mkdir()
    script = 'mount -t tmpfs -o size=14m none "$0"; "$@"; "$1" -m jostle verify "$0"; '
    script += '"$1" -m jostle status "$0" --json'
    prefix = [*NAMESPACE, "--mount", "sh", "-c", script, runs.store]
    assert collect(runs, settings=["run.keep_free_gb=0"], prefix=prefix).wait(200) == 0
    *_, intact, facts = runs.output.splitlines()
    assert "intact" in intact and "Traceback" not in runs.output
    assert json.loads(facts)["run"]["cause"] == "disk_full" and json.loads(facts)["episodes"] > 0
