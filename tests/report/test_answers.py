"""What the report leads with."""

import json
import shlex
import shutil
import time
from unittest import mock

import pytest

from jostle.core.actions import Grasp
from jostle.core.wording import clock
from jostle.report import answers
from jostle.report.alerts import find_alerts
from jostle.report.episodes import read_rows
from jostle.report.models import Models
from jostle.report.night import Night
from jostle.storage.audits import add_audit
from jostle.storage.run import journal as journals
from jostle.storage.run.quarantine import quarantine
from jostle.workflow.supervisor.messages import TOLD_TO_STOP
from tests.helpers import tiny_episode, tiny_labels, untrained_model, verdict
from tests.report.nights import EVENING, at, audit_of, run


def collect(store, *hours, held=(), **fields):
    grasps = tuple(Grasp(before=0, position=(0.5, 0, 0), success=each) for each in held)
    for hour in hours:
        with at(hour):
            name = store.add_episode(
                tiny_episode(frames=1, actions=grasps), None, "starter", **fields
            )
            store.add_labels(name, tiny_labels(frames=1), "starter", {})


def morning(store, free_gb=100, hour=None):
    """The report's answers and urgent alerts: by default, an hour after the last sign of a run."""
    rows, damaged = read_rows(store)
    if hour is None:
        times = [event.time for event in journals.Journal(store).events()]
        hour = (max([EVENING, *times]) - EVENING) / 3600 + 1
    with at(hour), mock.patch("shutil.disk_usage", return_value=mock.Mock(free=free_gb * 1e9)):
        night = Night.last_of(store, rows)
        models = Models.since(store, night.began)
        return (
            answers.did_it_run(night),
            answers.how_much(night, rows),
            answers.is_it_better(models),
            [n.text for n in find_alerts(store, night, rows, damaged, models) if n.urgent],
        )


DONE = "time_up", "the time is up"
ENOUGH = "finished", "the store holds 2 episodes"
CRASH = "arm_lost", "the arm is gone"
BUTTON = "user_stop", "the arm's stop button was pressed"
TOLD = TOLD_TO_STOP.cause, TOLD_TO_STOP.reason
CTRL_C = "user_stop", "it was sent SIGINT"
SHUTDOWN = "user_stop", "it was sent SIGTERM"
WHOLE = "It ran its course, for 14 h", "good"
NIGHTS = {
    # Runs and the report's hour; the headline, its mood, the night's runs, and urgent alerts.
    "button": ([(0, 3, BUTTON)], 15, "No: it stopped at Tue 09 Jun 21:00", "bad", [0], 1),
    "button, restart": ([(0, 3, BUTTON), (14, 16, DONE)], 17, "No: it stopped", "bad", [0, 1], 1),
    "button, soon on": ([(0, 3, BUTTON), (3.1, 14, DONE)], 15, "It ran its", "good", [0, 1], 0),
    "button at eight": ([(0, 14, BUTTON)], 15, "Yes, until it was stopped", "good", [0], 1),
    "shutdown": ([(0, 9, SHUTDOWN)], 15, "No: it stopped", "bad", [0], 1),
    "told at eight": ([(0, 14, CTRL_C)], 15, "Yes, until it was stopped", "good", [0], 0),
    "told early": ([(0, 3, TOLD)], 15, "No: it was stopped", "plain", [0], 0),
    "told, hours lost": ([(0, 3, TOLD), (11, 14, DONE)], 15, "No: it was", "plain", [0, 1], 0),
    "told, evening": ([(0, 3, TOLD), (3.5, 14, DONE)], 15, "It ran its", "good", [0, 1], 0),
    "only a trial": ([(0, 1, DONE)], 15, "No: it ran for only 1 h", "plain", [0], 0),
    "trial first": ([(-2, -1.9, ENOUGH), (0, 14, DONE)], 15, *WHOLE, [1], 0),
    "bad trial first": ([(-0.6, -0.5, CRASH), (0, 14, DONE)], 15, *WHOLE, [1], 0),
    "late bad trial": ([(3, 3.1, BUTTON), (4, 18, DONE)], 19, *WHOLE, [1], 0),
    "day's work first": ([(-5, -2, CRASH), (0, 14, DONE)], 15, *WHOLE, [1], 0),
    "trial after": ([(0, 14, DONE), (15, 15.1, CTRL_C)], 16, *WHOLE, [0], 0),
    "bad trial after": ([(0, 14, DONE), (15, 15.1, CRASH)], 16, *WHOLE, [0], 1),
    "afternoon trial": ([(0, 14, DONE), (22, 22.1, ENOUGH)], 23, *WHOLE, [0], 0),
    "trial, no night": ([(0, 14, DONE), (22, 22.1, ENOUGH)], 39, "No: it ran", "plain", [1], 0),
    "trial, days on": ([(0, 14, DONE), (69, 69.1, BUTTON)], 70, "No: it stop", "bad", [1], 1),
    "second run lost": ([(0, 4, ENOUGH), (4.5, 5, CRASH)], 15, "No: it stop", "bad", [0, 1], 1),
    "bad night before": ([(-20, -11, CRASH), (0, 8, DONE)], 15, "It ran its", "good", [1], 0),
    "good night before": ([(-19, -10, DONE), (0, 0.5, CRASH)], 15, "No: it stop", "bad", [1], 1),
    "two good nights": ([(-19, -10, DONE), (0, 5, ENOUGH)], 15, "It ran its", "good", [1], 0),
    "up to the evening": ([(-20, -0.5, CRASH), (0, 14, DONE)], 15, *WHOLE, [1], 0),
    "a night missed": ([(4, 19, DONE)], 38, "No: the last run ended 19 h", "plain", [0], 0),
}


@pytest.mark.parametrize("case", NIGHTS)
def test_it_knows_whether_it_ran_all_night(store, case, monkeypatch):
    runs, hour, headline, mood, ours, urgent = NIGHTS[case]
    monkeypatch.setattr(Night, "stall", lambda _: None)  # So that one episode will do for a run.
    for began, ended, ending in runs:
        with run(store, began, ended, *ending):
            collect(store, began + 0.05)
    ran, collected, _, alerts = morning(store, hour=hour)
    assert (ran.headline[: len(headline)], ran.mood) == (headline, mood)
    assert f"From {clock(EVENING + 3600 * runs[ours[0]][0])} to" in ran.detail
    assert collected.headline.startswith(f"{len(ours)} episode") and len(alerts) == urgent


def test_a_run_that_is_going_and_collects_nothing_is_not_running_well(store):
    with store.exclusive("run"), run(store, 0):
        collect(store, 0.1, 0.2)
        assert morning(store, hour=15)[0].headline == "No: it collected nothing for 14 h 48 min"


def test_a_good_night_is_told_apart_from_the_bad_one_before_it(store):
    with run(store, 0, 3, "arm_lost", "the arm is gone"):
        collect(store, 1)
    with run(store, 24, 26.5) as journal:
        collect(store, 24.9, 25.7)
        with at(25):
            journal.add("fault", "no frame")
    ran, collected, _, alerts = morning(store)
    assert (ran.headline, ran.mood) == ("It ran its course, for 2 h 30 min", "good")
    assert "1 fault." in ran.detail and alerts == []
    assert collected.headline == "2 episodes, 2 frames"


@pytest.mark.parametrize(("began", "again", "ended"), [(0, 15, 15.1), (0, 15, 20), (-22, 1, 1.2)])
def test_a_restart_does_not_hide_that_the_machine_went_down(store, began, again, ended):
    with run(store, began) as journal:
        collect(store, 0.1)
        with at(0.25), mock.patch("time.monotonic", return_value=time.monotonic() + 301):
            journal.still_alive()
    with run(store, again, ended):
        collect(store, again + 0.05)
    ran, collected, _, alerts = morning(store)
    assert (ran.headline, ran.mood) == (f"No: it stopped at {clock(EVENING + 900)}", "bad")
    assert "killed" in alerts[0] and collected.headline.startswith("2 ")


def test_a_false_start_spoils_no_night_but_a_lost_terminal_does(store):
    with run(store, 0, 0.01, "bad_input", "a typing mistake"):
        pass
    with run(store, 0.05, 2.1):
        collect(store, 0.7, 1.4)
    assert (morning(store)[0].mood, morning(store)[3]) == ("good", [])
    with run(store, 2.2, 2.3, "user_stop", "it was sent SIGHUP"):
        assert morning(store)[3]
    assert morning(store, hour=15)[0].mood == "bad"


@pytest.mark.parametrize(
    ("hour", "headline"), [(0, "No: it ran for only"), (-50, "The last run ended 2 days")]
)
def test_a_run_that_collects_nothing_or_is_long_past_is_not_good_news(store, hour, headline):
    with run(store, hour, hour + 0.01, "finished", "the store holds 0 episodes"):
        pass
    ran, *_, alerts = morning(store, hour=10)
    assert ran.headline.startswith(headline) and ran.mood == "plain"
    assert alerts == ["Nothing was collected. The run ended because the store holds 0 episodes."]


def test_a_run_that_is_going_is_not_called_dead(store):
    with store.exclusive("run"), run(store, 9.95):
        with at(9.98):
            store.add_episode(tiny_episode(), model="starter")
        ran, *_, alerts = morning(store, hour=10)
    assert ran.headline.startswith("It is still running") and alerts == []
    assert morning(store)[0].mood == "bad"


@pytest.mark.parametrize("paused", [False, True])
def test_hours_with_no_episode_need_a_person(store, paused):
    with run(store, 0, 6) as journal:
        collect(store, 0.1, 0.2, 0.3)
        with at(0.35):
            journal.add("paused" if paused else "alive")
    ran, *_, alerts = morning(store)
    wanted = "paused for 5 h 39 min" if paused else "for 5 h 42 min"
    assert wanted in ran.headline and ran.mood == "bad" and len(alerts) == 1 and wanted in alerts[0]


def test_a_store_from_before_the_journal_shows_its_last_run_and_its_episodes_faults(store):
    with run(store, 0, 1, "camera_moved", "the camera has moved"):
        collect(store, 0.9, fault="a dark frame")
    (store.work / "journal").unlink()
    night = Night.last_of(store, read_rows(store)[0])
    assert [fault.text for fault in night.faults] == ["a dark frame"]
    assert "the camera has moved" in morning(store)[0].detail


def test_a_fault_that_keeps_coming_is_pointed_out_whichever_release_wrote_it(store):
    cause = "Fine-tuning: it said no; again in vain"
    with run(store, 0, 0.1) as journal:
        for wait in range(5):
            journal.add("fault", cause, retry=f"again in {wait} s")
            old = {"run": EVENING, "time": EVENING, "kind": "fault"}
            old["text"] = f"{cause}; again in {wait} s, with crops 3"
            with (store.work / "journal").open("a") as file:
                file.write(f"\n{json.dumps(old)}")
    night = Night.last_of(store, [])
    assert [f.retry for f in night.faults[-2:]] == ["again in 4 s", "again in 4 s, with crops 3"]
    alerts = find_alerts(store, night, [], {}, Models.since(store, night.began))
    assert alerts[-1].text == f"One fault came 10 times. {cause}."


def test_what_else_needs_a_person(store):
    with run(store, 0, 0.3):
        collect(store, *[0.1] * 6, held=[True] * 5)
        collect(store, *[0.2] * 6, held=[True, False, False, False, False])
    for name in ("damaged", "stubborn", "waiting"):
        store.add_episode(tiny_episode(), name)
    (store.episode_folder("damaged") / "zarr.json").write_text("{")
    quarantine(store, "stubborn", "it crashed")
    (store.path / "models/starter/model.safetensors").unlink()
    causes = ("2.0 GB free", "20% of the last 30 grasps", "cannot be read: damaged")
    causes += ("stubborn: it", "1 episode to", "model.safetensors: missing")
    assert all(cause in text for cause, text in zip(causes, morning(store, 2)[3], strict=True))


def test_one_stubborn_pile_is_no_decline_in_grasping(store):
    with run(store, 0, 0.3):
        collect(store, *[0.1] * 12, held=[True] * 5)
        collect(store, 0.2, held=[False] * 15)
    assert morning(store)[3] == []


@pytest.mark.parametrize(
    ("gains", "frames", "headline", "detail"),
    [
        ([6, 1, 2], 1, "Too little evidence", "at least 10 held-out episodes, which is 7 more"),
        ([-9, -8], 50, "Too little evidence", "100 frames of 2 episodes"),
        ([9, -5, 8, -3, 7, 2, 6, -1], 1, "Too little evidence", "about 30 held-out episodes"),
        ([9, 5, 8, 3, 7, 4], 1, "Yes: +6.0 points", "+2.9 to +9.1 (95%)"),
        ([-9, -5, -8, -3, -7, -4], 1, "No: -6.0 points", "-9.1 to -2.9"),
        ([1, -1] * 25, 1, "No: within 1 point", "-0.9 to +0.9"),
    ],
)
def test_an_audit_gives_a_verdict_only_on_enough_episodes(
    store, tmp_path, gains, frames, headline, detail
):
    with run(store, 0, 0.2), at(0.1):
        collect(store, 0.1)
        store.models.add(untrained_model(tmp_path / "model"), verdict(True), 2)
    add_audit(store, audit_of(gains, frames))
    *_, better, alerts = morning(store)
    assert better.headline.startswith(headline) and detail in better.detail
    assert alerts == ["In the audit, model-0001 is 6.0 points worse than starter."] * (
        headline == "No: -6.0 points"
    )


def test_an_audit_that_is_too_small_gives_the_command_for_one_that_is_not(store, tmp_path, jostle):
    store.models.add(untrained_model(tmp_path / "model"), verdict(True), 2)
    add_audit(store, audit_of([-9, -8]))

    def advice():
        night = Night.last_of(store, [])
        return find_alerts(store, night, [], {}, Models.since(store, night.began))[-1]

    assert advice().text.endswith("4 more. The store has 0, so collect more first.")
    collect(store, *range(22))
    assert "6 held-out frames were written" in jostle(*shlex.split(advice().command)[1:])[1]


def test_only_a_promotion_makes_the_model_better_and_never_truly(store, tmp_path):
    model = untrained_model(tmp_path / "model")
    with run(store, 0, 1), at(0.5):
        store.models.add(model, verdict(False), 2)
        assert morning(store)[2].headline == "No: it is unchanged"
        store.models.add(model, verdict(True).model_copy(update={"gain": 2.5}), 2)
    better = morning(store)[2]
    assert better.headline == "Yes, by the gate's test"
    assert "+2.5" in better.detail and "not true accuracy" in better.detail
    with run(store, 48, 49):
        assert morning(store)[2].headline == "No new model was trained"
    with at(50):
        store.models.use("model-0001")
    assert morning(store)[2].headline == "Not known"


def test_the_journal_is_bounded_and_outlives_a_cut_line(store, monkeypatch):
    monkeypatch.setattr(journals, "MAX_BYTES", 1000)
    with run(store, 0) as journal:
        for number in range(100):
            journal.add("fault", f"\udc80 {number}\n")
        with (store.work / "journal").open("a") as file:
            file.write('\n{"run": 1')
        journal.add("alive")
    assert [event.text for event in journal.events()[-2:]] == ["\\udc80 99\n", ""]
    assert sum(file.stat().st_size for file in store.work.glob("journal*")) < 2300
    shutil.rmtree(store.work)
    assert morning(store)[0].headline == "No run is on record"


def test_a_lost_object_is_something_to_see_to_and_no_fault(store):
    with run(store, 0, 14) as journal:
        collect(store, *(hour / 2 for hour in range(1, 28)))
        with at(3):
            journal.add("notice", "The robot: an object was lost")
    *answered, alerts = morning(store)
    assert alerts == [f"{clock(EVENING + 3 * 3600)}. The robot: an object was lost."]
    assert "1 fault" not in str(answered)
