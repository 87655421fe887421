"""Two Ray nodes, each in a network namespace that reaches only the other."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager

import pytest

from jostle.storage.inspection import status, verify
from jostle.storage.run.control import RunControl
from jostle.storage.store import Store
from tests.helpers import add_labeled_boxes
from tests.workflow.runs import NAMESPACE, Runs, addresses_in, tracing

ADDRESSES = "10.77.0.1", "10.77.0.2"
CLUSTER = shlex.join([sys.executable, "-m", "jostle", "cluster"])


@contextmanager
def two_hosts(runs):
    """For each, the prefix that runs a command there."""

    def host(prefix):
        command = [*prefix, "sh", "-c", "echo && exec sleep infinity"]
        holder = subprocess.Popen(command, env=runs.environment, stdout=subprocess.PIPE)
        holder.stdout.readline()
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        return holder, ["nsenter", "--target", str(holder.pid), *user, "--net"]

    first, on_first = host(NAMESPACE)
    second, on_second = host([*on_first, "unshare", "--net"])
    with first, second:
        try:
            cable = f"ip link add wire type veth peer name wire netns {second.pid}"
            assert runs.shell(cable, on_first) == (0, "")
            for prefix, address in zip((on_first, on_second), ADDRESSES, strict=True):
                up = (
                    f"ip addr add {address}/24 dev wire && ip link set wire up && ip link set lo up"
                )
                assert runs.shell(up, prefix) == (0, "")
            yield on_first, on_second
        finally:
            first.kill(), second.kill()


@pytest.mark.slow
def test_two_nodes_work_into_one_store_and_the_run_outlives_the_second(runs, tmp_path):
    store = add_labeled_boxes(Store.create(runs.store), 2)
    (tmp_path / "second").mkdir()
    other, trace = Runs(tmp_path / "second"), tmp_path / "trace"
    watch = tracing(trace)
    with two_hosts(runs) as (on_first, on_second):
        try:
            code, output = runs.shell(f"{CLUSTER} start --listen {ADDRESSES[0]} --cpus 1", on_first)
            assert code == 0, output
            token, head = re.search(r"copy (.+) to it(?s:.*)--join (\S+)", output).groups()
            join = f"{CLUSTER} start --join {head} --listen {ADDRESSES[1]} --cpus 2 --token "
            (tmp_path / "wrong").write_text("0" * 64)
            code, output = other.shell(join + str(tmp_path / "wrong"), on_second)
            assert code == 1 and "refused this token" in output, output
            joining = [*on_second, *watch, "sh", "-c", join + token]
            with subprocess.Popen(joining, env=other.environment, stdout=subprocess.PIPE) as node:
                assert b"has started" in node.stdout.readline()
                survives_losing(other, runs, store, on_first)
        finally:
            other.end()
    # It listens everywhere, but talks only to its own cluster. Port 53 is how Ray asks the kernel
    # for a route: it connects a UDP socket, and sends nothing.
    calls = [
        line
        for line in trace.read_text().splitlines()
        if "connect(" not in line or "htons(53)" not in line
    ]
    trace.write_text("\n".join(line for line in calls if "bind(" not in line))
    assert {ADDRESSES[0]} <= addresses_in(trace) <= {*ADDRESSES, "127.0.0.1", "::1"}


def survives_losing(other, runs, store, on_first):
    settings = (
        "collector.pushes=1",
        "collector.grasps=0",
        "run.finetune_every=2",
        "run.labelers=2",
    )
    settings += (f"run.robot_hosts=[{ADDRESSES[0]}]",)
    settings += ("finetune.steps=3", "finetune.synthetic_scenes=1", "finetune.crops=2")
    settings += ("finetune.gate.scenes=1",)
    try:
        run = runs.start(settings=settings, prefix=on_first)
        runs.wait_for(lambda: len(store.episodes()) >= 4)
        RunControl(store).give("pause")  # So that the others have the core.
        runs.wait_for(lambda: other.playing("trainer"), 0.5)
        runs.wait_for(lambda: "model-0001 was" in runs.output and other.playing("judge"), 0.5)
        assert runs.playing("collector") and not other.playing("collector")
        assert not store.unlabeled() and not runs.playing("judge")
    finally:
        other.end()  # In the middle of the second fine-tuning, which must move to the first node.
    runs.wait_for(lambda: "model-0002 was" in runs.output)
    assert f"The node {ADDRESSES[1]} is lost" in runs.output
    count = len(store.episodes())
    RunControl(store).withdraw("pause")
    runs.wait_for(lambda: len(store.episodes()) > count)
    RunControl(store).give("pause")
    runs.wait_for(lambda: status(store)["run"]["state"] == "paused" and not store.unlabeled(), 0.5)

    # The run must not take this for a fault, and go on with a Ray of its own.
    assert runs.shell(f"{CLUSTER} stop", on_first)[0] == 0 and run.wait(60) == 1
    assert status(store)["run"]["reason"] == "`jostle cluster stop` was given"
    assert verify(store) == []
