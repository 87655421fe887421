"""`jostle run` as a user starts it, on real Ray."""

import json
import subprocess
import sys

import pytest
import trimesh

from jostle.core.episode import EpisodeLabels
from jostle.storage.inspection import status, verify
from jostle.storage.store import Store
from tests.helpers import contents, episode_of, render_boxes
from tests.workflow.runs import assert_only_loopback, watched

NO_GRASPS = "--set=collector.grasps=0"


def test_a_whole_run_listens_on_loopback_alone_and_tries_no_other_address(runs, tmp_path):
    trace = tmp_path / "trace"
    # Two pushes settle too little of a pile to give a trusted label; of one plain box they do.
    (box := tmp_path / "objects").mkdir()
    trimesh.creation.box((0.05, 0.08, 0.04)).export(box / "box.stl")
    one_object = [f"--set=collector.sim.{end}_objects=1" for end in ("least", "most")]
    one_object.append(f"--set=collector.sim.objects={box}")
    store = runs.finish("--episodes", "2", *one_object, prefix=watched(trace))

    assert store.labeled() == store.episodes() == ["episode-000000", "episode-000001"]
    assert [model.name for model in store.models.records()] == ["starter", "model-0001"]
    assert "Collected 2 episodes" in runs.output and "model-0001 was" in runs.output
    assert (store.work / "latest-episode.png").exists()
    assert "ray job submit" in runs.output and "jostle report" in runs.output
    assert_only_loopback(trace)


@pytest.mark.slow
def test_a_run_killed_while_writing_leaves_no_process_and_resumes(runs):
    run = runs.start("--episodes", "2", "--set=run.finetune_every=9", NO_GRASPS)
    runs.wait_for(lambda: (runs.store / "episodes/episode-000000").exists())
    first = contents(runs.store / "episodes/episode-000000")
    staging = runs.store / "work/staging"
    runs.wait_for(lambda: any((path / "color").exists() for path in staging.iterdir()), 0.005)
    run.kill(), run.wait()
    runs.wait_for(lambda: not runs.alive())
    assert status(Store(runs.store))["run"]["cause"] == "killed"

    store = runs.finish("--episodes", "2", "--set=run.finetune_every=9", NO_GRASPS)
    assert len(store.labeled()) == len(store.episodes()) == 2
    assert verify(store) == []
    assert contents(store.episode_folder("episode-000000")) == first
    assert runs.alive() == []


HEAD = """
import json, os, sys
from jostle.workflow.cluster.session import ray_session
with ray_session():
    import ray
    address = ray.get_runtime_context().gcs_address
    print(json.dumps([address, open(os.environ["RAY_AUTH_TOKEN_PATH"]).read()]), flush=True)
    sys.stdin.read()
"""


@pytest.mark.slow
def test_a_run_joins_the_cluster_at_ray_address_but_only_with_its_token(runs):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HEAD], env=runs.environment, **pipes) as head:
        address, token = json.loads(head.stdout.readline())
        runs.environment |= {"RAY_ADDRESS": address, "RAY_AUTH_MODE": "token"}
        runs.environment["RAY_AUTH_TOKEN"] = "0" * 64
        assert runs.start("--episodes", "1").wait(300) == 1
        assert "cannot join" in runs.output

        runs.environment["RAY_AUTH_TOKEN"] = token
        assert runs.finish("--episodes", "1", NO_GRASPS).labeled() == ["episode-000000"]
        assert f"cluster at {address}" in runs.output
        assert head.poll() is None


def test_a_second_run_on_one_store_is_refused(runs):
    with Store.create(runs.store).exclusive("run"):
        assert runs.start("--episodes", "1").wait(120) == 1
    assert "another run is using this store" in runs.output


@pytest.mark.slow
def test_when_the_time_is_up_a_run_does_not_wait_for_training(runs):
    store = Store.create(runs.store)
    for seed in range(2):
        frame, ids = render_boxes([((0.06,) * 3, 0.5, 0, seed)])
        name = store.add_episode(episode_of([frame]))
        store.add_labels(name, EpisodeLabels(ids[None], ids[None] > 1), "starter", {})
    endless = ("--set", "finetune.steps=null", "--set", "finetune.minutes=600")
    runs.finish("--episodes", "2", "--hours", "0.004", *endless)
    assert [model.name for model in store.models.records()] == ["starter"]
    assert runs.alive() == []


@pytest.mark.slow
def test_collecting_goes_on_when_its_process_is_replaced(runs, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'jostle.workflow.supervisor.coordinator' in sys.orig_argv:\n"
        "    import jostle.collector.settings as settings\n"
        "    settings.EPISODES_A_PROCESS = 1\n"
    )
    runs.environment["PYTHONPATH"] = str(tmp_path)
    run, coordinators = (
        runs.start("--episodes=2", "--set=collector.grasps=0", name="collect"),
        set(),
    )
    runs.wait_for(
        lambda: coordinators.update(runs.playing("coordinator")) or run.poll() is not None, 0.2
    )
    assert (run.returncode, len(Store(runs.store).episodes()), len(coordinators)) == (0, 2, 2)
