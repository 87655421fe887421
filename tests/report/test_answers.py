"""What the report leads with."""

import shutil

import pytest

from jostle.core.actions import Grasp
from jostle.report import answers
from jostle.report.episodes import read_rows
from jostle.report.models import Models
from jostle.report.needs import find_needs
from jostle.report.night import Night
from jostle.report.wording import clock
from jostle.storage import journal as journals
from jostle.storage.set_aside import set_aside
from tests.helpers import tiny_episode, tiny_labels, untrained_model, verdict
from tests.report.nights import EVENING, at, run


def collect(store, *hours, held=(), **fields):
    grasps = tuple(Grasp(before=0, position=(0.5, 0, 0), success=each) for each in held)
    for hour in hours:
        with at(hour):
            name = store.add_episode(
                tiny_episode(frames=1, actions=grasps), None, "starter", **fields
            )
            store.add_labels(name, tiny_labels(frames=1), "starter", {})


def morning(store):
    rows, damaged = read_rows(store)
    night = Night.last_of(store, rows)
    models = Models.since(store, night.began)
    needs = [need.text for need in find_needs(store, night, rows, damaged, models) if need.urgent]
    needs = [text for text in needs if "GB free" not in text]  # That is this machine's affair.
    return (
        answers.did_it_run(night),
        answers.how_much(night, rows),
        answers.is_it_better(models),
        needs,
    )


def test_a_good_night_is_told_apart_from_the_bad_one_before_it(store):
    with run(store, 0, 3, "arm_lost", "the arm is gone"):
        collect(store, 1)
    with run(store, 24, 27) as journal:
        collect(store, 25, 26)
        with at(25.5):
            journal.add("fault", "no frame")
    ran, collected, _, needs = morning(store)
    assert (ran.headline, ran.mood) == ("It ran its course, for 3 h 0 min", "good")
    assert "1 fault." in ran.detail and needs == []
    assert collected.headline == "2 episodes, 2 frames"


def test_a_restart_in_the_morning_does_not_hide_that_the_machine_went_down(store):
    with run(store, 0) as journal:
        collect(store, 0.1)
        with at(0.25):
            journal.add("alive")
    with run(store, 15, 15.1):
        collect(store, 15.05)
    ran, collected, _, needs = morning(store)
    assert (ran.headline, ran.mood) == (f"No: it stopped at {clock(EVENING + 900)}", "bad")
    assert len(needs) == 1 and "killed" in needs[0] and collected.headline.startswith("2 ")


def test_a_run_that_is_going_is_not_called_dead(store):
    with store.exclusive("run"), run(store, 99.9):
        store.add_episode(tiny_episode(), model="starter")
        ran, *_, needs = morning(store)
    assert ran.headline.startswith("It is still running") and needs == []
    assert morning(store)[0].mood == "bad"


@pytest.mark.parametrize("paused", [False, True])
def test_hours_with_no_episode_need_a_person_unless_it_was_paused(store, paused):
    with run(store, 0, 6) as journal:
        collect(store, 0.1, 0.2, 0.3)
        with at(0.35):
            journal.add("paused" if paused else "alive")
    ran, *_, needs = morning(store)
    assert ("paused for 5 h 39 min" in ran.detail) == paused
    assert [text[:39] for text in needs] == ["No episode was collected for 5 h 42 min"] * (
        not paused
    )


def test_a_store_from_before_the_journal_shows_its_last_run_and_its_episodes_faults(store):
    with run(store, 0, 1, "camera_moved", "the camera has moved"):
        collect(store, 0.9, fault="a dark frame")
    (store.work / "journal").unlink()
    night = Night.last_of(store, read_rows(store)[0])
    assert [fault.text for fault in night.faults] == ["a dark frame"]
    assert "the camera has moved" in morning(store)[0].detail


def test_what_else_needs_a_person(store):
    with run(store, 0, 0.3):
        collect(store, 0.1, held=[True] * 30)
        collect(store, 0.2, held=[True, False] * 15)
    for name in ("damaged", "stubborn", "waiting"):
        store.add_episode(tiny_episode(), name)
    (store.episode_folder("damaged") / "zarr.json").write_text("{")
    set_aside(store, "stubborn", "it crashed")
    causes = "50% of the last 30 grasps", "cannot be read: damaged", "stubborn: it", "1 episode to"
    assert all(cause in text for cause, text in zip(causes, morning(store)[3], strict=True))


def test_only_a_promotion_makes_the_model_better_and_never_truly(store, tmp_path):
    model = untrained_model(tmp_path / "model")
    with run(store, 0, 1), at(0.5):
        store.models.add(model, verdict(False), 2)
        assert morning(store)[2].headline == "No: it is unchanged"
        store.models.add(model, verdict(True).model_copy(update={"gain": 2.5}), 2)
    better = morning(store)[2]
    assert better.headline == "Yes, by the robot's own labels"
    assert "+2.5" in better.detail and "not true accuracy" in better.detail
    with run(store, 48, 49):
        assert morning(store)[2].headline == "No new model was trained"
    store.models.use("model-0001")
    assert morning(store)[2].headline == "Not known"


def test_the_journal_is_bounded_and_outlives_a_cut_line(store, monkeypatch):
    monkeypatch.setattr(journals, "MOST_BYTES", 1000)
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
