"""Start Jostle's commands as a user does, and watch what they do."""

import ipaddress
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import psutil
import pytest

from jostle.storage.store import Store

SHORT = (
    *("collector.pushes=2", "collector.grasps=1", "run.finetune_every=2"),
    *(
        "finetune.steps=3",
        "finetune.synthetic_scenes=2",
        "finetune.gate.scenes=3",
        "finetune.gate.piles=4",
        "finetune.crops=2",
    ),
)
ROLES = {
    "collector": "^ray::CollectorActor",
    "labeller": "^ray::label",
    "trainer": "^ray::RayTrainWorker",
    "judge": "^ray::finetune",
    "coordinator": "-m jostle.workflow.supervisor.coordinator",
    "raylet": r"^\S*/raylet ",
    "gcs": r"^\S*/gcs_server ",
}
NAMESPACE = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
LOOPBACK_ONLY = [*NAMESPACE, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


class Runs:
    """Starts commands with a mark in their environment, by which their offspring are found."""

    def __init__(self, folder):
        self.store, self._folder, self._mark = folder / "store", folder, uuid.uuid4().hex
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
        # SPT_NOENV keeps Ray's workers from writing their titles over the mark.
        self.environment |= {"JOSTLE_TEST_MARK": self._mark, "SPT_NOENV": "1"}
        self.environment["XDG_STATE_HOME"] = str(folder / "state")

    def start(self, *options, prefix=(), name="run", settings=SHORT):
        settings = [word for setting in settings for word in ("--set", setting)]
        command = [*prefix, sys.executable, "-m", "jostle", name, self.store, *settings, *options]
        with (self._folder / "output").open("w") as output:
            return subprocess.Popen(
                command,
                stdout=output,
                stderr=output,
                env=self.environment,
                start_new_session=True,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
            )

    def finish(self, *options, prefix=()):
        assert self.start(*options, prefix=prefix).wait(600) == 0, self.output
        return Store(self.store)

    @property
    def output(self):
        return (self._folder / "output").read_text()

    def alive(self):
        return [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("JOSTLE_TEST_MARK") == self._mark
        ]

    def playing(self, role):
        """The processes that have one of the `ROLES`."""
        found = []
        for process in self.alive():
            with suppress(psutil.Error):
                found += [process] * bool(re.search(ROLES[role], " ".join(process.cmdline())))
        return found

    def wait_for(self, condition, every=0.05):
        deadline = time.monotonic() + 300
        while not (found := condition()):
            assert time.monotonic() < deadline, self.output
            time.sleep(every)
        return found

    def jostle(self, name, *options):
        """Another command on the store, as from another terminal."""
        words = [sys.executable, "-m", "jostle", name, self.store, *options]
        return self.shell(shlex.join(map(str, words)))

    def shell(self, line, prefix=()):
        """Runs a line as from another shell. Returns its status and all that it printed."""
        done = subprocess.run(
            [*prefix, "sh", "-c", line],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=self.environment,
            text=True,
            timeout=600,
        )
        return done.returncode, done.stdout

    def end(self):
        for process in self.alive():
            with suppress(psutil.NoSuchProcess):
                process.kill()


def need_namespaces():
    tools = all(map(shutil.which, ("unshare", "nsenter", "strace", "ip")))
    if not tools or subprocess.run([*NAMESPACE, "true"]).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no network namespaces")


def tracing(trace):
    """A prefix that records a command's use of sockets."""
    need_namespaces()
    return [
        *("strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-o", trace),
        *("-e", "trace=bind,connect,sendto,sendmsg,sendmmsg", "-e", "signal=none"),
    ]


def watched(trace):
    """A prefix that runs a command with only loopback, and records its use of sockets."""
    return [*LOOPBACK_ONLY, *tracing(trace)]


def addresses_in(trace, call=""):
    lines = (line for line in trace.read_text().splitlines() if "sa_family=AF_INET" in line)
    found = (
        re.search(r'(?:inet_addr\(|AF_INET6, )"(.+?)"', line) for line in lines if call in line
    )
    addresses = (ipaddress.ip_address(each[1]) for each in found)
    return {str(getattr(address, "ipv4_mapped", None) or address) for address in addresses}


def assert_only_loopback(trace):
    assert addresses_in(trace, "bind(") and addresses_in(trace, "connect(")
    assert all(ipaddress.ip_address(address).is_loopback for address in addresses_in(trace))
