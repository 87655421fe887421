"""A run on real Ray goes on collecting, whichever of its processes fails."""

import json
import time

import pytest

from jostle.storage.inspection import status, verify
from jostle.storage.store import Store
from tests.helpers import add_labeled_boxes, episode_of, render_boxes
from tests.workflow.sabotage import crash_labeller_on, doing, kill, poison_training, starve_training

BRIEF = ("collector.pushes=1", "collector.grasps=0", "run.first_wait_seconds=0.1")


def collects_another(runs):
    count = runs.output.count("Collected episode")
    runs.wait_for(lambda: runs.output.count("Collected episode") > count)


@pytest.mark.slow
def test_a_run_outlives_each_of_its_processes_and_quarantines_bad_episodes(runs):
    store = Store.create(runs.store)
    frames = [render_boxes([((0.06,) * 3, 0.5, 0, 0)])[0]] * 6
    for name in ("crashing", "torn"):
        store.add_episode(episode_of(frames), name)
    (store.episode_folder("torn") / "color/c/0/0/0/0").unlink()
    run = runs.start(settings=(*BRIEF, "run.finetune_every=999", "run.stall_seconds=45"))
    frozen = []
    while len(status(store)["set_aside"]) < 2 or not frozen:
        crash_labeller_on(runs, "crashing")
        if not frozen and doing(runs, "robot") == "looking":
            (frozen := runs.playing("collector"))[0].suspend()
        assert run.poll() is None and "crashing" in store.unlabeled(), runs.output
        time.sleep(0.1)
    runs.wait_for(lambda: "The robot: it was still" in runs.output)
    collects_another(runs)

    for role, news in [
        ("collector", "The robot: its process died"),
        ("coordinator", "The coordinator: its process died"),
        ("raylet", "The coordinator: its Ray node died"),
    ]:
        count = runs.output.count(news)
        assert kill(runs, role)
        runs.wait_for(lambda: runs.output.count(news) > count)  # noqa: B023
        collects_another(runs)

    run.terminate()
    assert run.wait(90) == 143 and runs.alive() == [] and "Traceback" not in runs.output
    facts = status(store)
    assert (facts["run"]["cause"], facts["run"]["reason"]) == ("user_stop", "it was sent SIGTERM")
    assert "died" in facts["set_aside"]["crashing"] and "damaged" in facts["set_aside"]["torn"]
    assert runs.output.count("Labelling crashing:") == 2
    assert [line for line in verify(store) if "torn/color" not in line] == []


@pytest.mark.slow
def test_training_is_tried_again_after_nan_and_lack_of_memory_and_two_cells_go_on(runs):
    store = add_labeled_boxes(Store.create(runs.store))
    training = ("steps=8", "synthetic_scenes=2", "crops=6", "checkpoint_seconds=0", "gate.scenes=1")
    settings = (*BRIEF, "run.finetune_every=3", "run.cells=2", *(f"finetune.{s}" for s in training))
    run = runs.start(settings=settings)
    runs.wait_for(lambda: "Running on" in runs.output)
    assert runs.jostle("pause") == (
        0,
        "Paused: the robot is at rest. `jostle resume` lets it go on.\n",
    )
    held = len(store.episodes())

    runs.wait_for(lambda: poison_training(runs), 0.2)
    runs.wait_for(lambda: "diverged" in runs.output)
    runs.wait_for(lambda: doing(runs, "trainer") == "starting the workers")
    runs.wait_for(lambda: starve_training(runs))
    runs.wait_for(lambda: "model-0001 was" in runs.output)
    used = json.loads((store.models.folder("model-0001") / "card.json").read_text())["settings"]
    assert (used["learning_rate"], used["crops"]) == (0.00025, 3), runs.output
    assert len(store.episodes()) == held and status(store)["run"]["state"] == "paused"

    assert runs.jostle("resume")[0] == 0
    runs.wait_for(lambda: len(store.episodes()) >= held + 2)
    assert len(runs.playing("collector")) == 2
    assert "`jostle stop` was given" in runs.jostle("stop")[1]
    assert run.wait(60) == 0 and verify(store) == []
