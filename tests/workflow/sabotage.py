"""Faults to inflict on a run from outside. Each touches only the processes and files of `runs`."""

import io
import resource
from contextlib import suppress

import psutil
import torch

from jostle.workflow.cluster.progress_file import last_report


def kill(runs, role):
    """Whether there was one to kill."""
    for process in (found := runs.playing(role)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    return bool(found)


def doing(runs, role):
    return (last_report(runs.store / f"work/{role}.progress") or ("", 0))[0]


def crash_labeller_on(runs, name):
    return doing(runs, "labeller-0") == f"labelling {name}" and kill(runs, "labeller")


def poison_training(runs):
    """The worker dies, and the next starts from a checkpoint that is all NaN."""
    checkpoint = runs.store / "work/training/checkpoint"
    if not checkpoint.exists() or not (workers := runs.playing("trainer")):
        return False
    workers[0].suspend()
    state = torch.load(io.BytesIO(checkpoint.read_bytes()), weights_only=True)
    for weights in state["network"].values():
        weights *= torch.nan if weights.is_floating_point() else 1
    torch.save(state, checkpoint)
    return kill(runs, "trainer")


def starve_training(runs):
    """At its first step, the worker gets hardly more memory than it has."""
    stage, done = last_report(runs.store / "work/training/progress") or ("", 0)
    if not stage.startswith("training") or done or not (workers := runs.playing("trainer")):
        return False
    workers[0].rlimit(resource.RLIMIT_DATA, (workers[0].memory_info().data + 20 * 2**20,) * 2)
    return True
