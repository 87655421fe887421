"""`jostle cluster` and `ray job submit`, on real Ray."""

import json
import os
import shlex
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from jostle.storage.inspection import verify
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store
from tests.helpers import add_labeled_boxes, untrained_model
from tests.workflow.runs import Runs, assert_only_loopback, watched
from tests.workflow.sabotage import kill

pytestmark = pytest.mark.slow

JOSTLE = shlex.join([sys.executable, "-m", "jostle"])
QUICK = " --set finetune.steps=3 --set finetune.synthetic_scenes=2 --set finetune.crops=2"
QUICK += " --set finetune.gate.scenes=1 --set finetune.gate.piles=4"


def line_in(output):
    return next(line for line in output.splitlines() if "ray job submit" in line)


def card(store, name):
    return json.loads((store.models.folder(name) / "card.json").read_text())


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    runs = Runs(tmp_path_factory.mktemp("a 'lab' $HOME"))
    runs.store = runs.store.with_name("it's a $store")
    try:
        status, output = runs.shell(f"{JOSTLE} cluster start")
        assert status == 0, output
        runs.submit = line_in(output).removesuffix("STORE")
        yield runs
        assert "has stopped" in runs.shell(f"{JOSTLE} cluster stop")[1]
        runs.wait_for(lambda: not runs.alive())
    finally:
        runs.end()


def test_a_submitted_job_outlives_a_worker_holds_off_another_and_promotes_a_model_to_the_robot(
    cluster, tmp_path
):
    store = add_labeled_boxes(Store.create(cluster.store), pushed=True)
    store.models.use(blind := store.models.adopt(untrained_model(tmp_path)).name)
    settings = ("collector.pushes=0", "collector.grasps=0", "run.finetune_every=9999")
    more = ("finetune.most_validation_episodes=9999",)
    run = cluster.start(*(f"--set={each}" for each in (*settings, *more)))
    cluster.wait_for(lambda: f"with {blind}" in cluster.output)

    RunControl(store).give("pause")  # So that the job has the core.
    line = f"RAY_ADDRESS=local {line_in(cluster.output)} --model starter"
    line += " --set finetune.steps=12 --set finetune.checkpoint_seconds=0"
    with ThreadPoolExecutor(2) as pool:
        job = pool.submit(cluster.shell, line)
        cluster.wait_for(lambda: (store.work / "training/checkpoint").exists())
        assert kill(cluster, "trainer")
        other = pool.submit(cluster.jostle, "finetune", *QUICK.split())
        status, output = job.result()
        assert status == 0 and "model-0002 was promoted" in output, output
        assert other.result()[0] == 0, other.result()
    assert card(store, "model-0002")["steps"] == 12 and verify(store) == []
    assert store.models.record("model-0003").verdict.against == "model-0002"
    RunControl(store).withdraw("pause")
    cluster.wait_for(lambda: f"with {store.models.current().name}" in cluster.output)
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait(60) == 130
    token = next(Path(cluster.environment["XDG_STATE_HOME"]).rglob("token"))
    assert token.stat().st_mode & 0o077 == 0
    assert token.read_text() not in cluster.output + output

    # The same line, now that the run is over.
    status, output = cluster.shell(line_in(cluster.output) + " --set finetune.workers=99")
    assert status == 1 and "training needs 99 CPUs" in output, output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("STORE --set finetune.device=gpu --set finetune.workers=200", "needs 200 GPUs"),
        ("STORE/elsewhere", "cannot see this store"),
        ("store", "absolute path"),
    ],
)
def test_a_job_that_cannot_run_fails_and_says_why(cluster, store, arguments, cause):
    add_labeled_boxes(store, 2)
    status, output = cluster.shell(
        cluster.submit + arguments.replace("STORE", shlex.quote(str(store.path)))
    )
    assert status == 1 and cause in output and "Traceback" not in output, output


def test_no_job_is_taken_without_the_token(cluster):
    line = cluster.submit[cluster.submit.index(shlex.quote(str(Path(sys.executable).parent))) :]
    status, output = cluster.shell(line + "STORE")
    assert status != 0 and "uthentication" in output, output


# `ray start --address` would add a node that listens on every interface.
NODE = """
import sys
from jostle.workflow.cluster import head, persistent_node
with head.with_token(head.token_path()):
    from ray._private import node, parameter
    settings = {"num_cpus": 1, "object_store_memory": 80_000_000, "dashboard_agent_listen_port": 0}
    settings |= {"gcs_address": persistent_node.running().address, "node_ip_address": "127.0.0.1"}
    node.Node(parameter.RayParams(**settings), head=False)
    print("joined", flush=True)
    sys.stdin.read()
"""
WITH_A_BLIND_NODE = f"""
import subprocess, sys
hiding = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', sys.argv[1]]
pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
with subprocess.Popen([*hiding, sys.executable, "-c", {NODE!r}], **pipes) as node:
    assert node.stdout.readline() == b"joined\\n"
    subprocess.run(sys.argv[2], shell=True)
"""


def test_two_workers_train_together_a_blind_node_is_named_and_nothing_leaves_loopback(
    runs, tmp_path
):
    store = add_labeled_boxes(Store.create(runs.store))
    store.models.use(store.models.adopt(untrained_model(tmp_path / "model")).name)
    script = f"""
        line=$({JOSTLE} cluster start {shlex.quote(str(store.path))} | tail -n 1)
        eval "$line {QUICK} --set finetune.workers=2"
        {shlex.join([sys.executable, "-c", WITH_A_BLIND_NODE, str(store.path)])} "$line"
        {JOSTLE} cluster stop
    """
    _, output = runs.shell(script, watched(tmp_path / "trace"))
    assert "model-0002 was" in output, output
    assert (card(store, "model-0002")["workers"], card(store, "model-0002")["steps"]) == (2, 3)
    assert "cannot see it" in output and len(store.models.records()) == 3, output
    assert_only_loopback(tmp_path / "trace")
    assert runs.alive() == []
