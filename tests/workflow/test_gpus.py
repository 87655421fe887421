"""GPUs that are counted and do not work, and how Ray Train's workers get theirs. None is needed."""

import json
import subprocess
import sys

import pytest
import torch

from jostle.core.errors import InputError
from jostle.finetune.engine.worker import chosen_device
from jostle.models.gpus import best_device
from jostle.workflow import doctor
from jostle.workflow.config import load_config

OLD = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def cards(monkeypatch):
    """Set its list to each card's error, or None for one that works."""
    errors, ones = [], torch.ones

    def on_a_card(size, device):
        if errors[device.index]:
            raise RuntimeError(f"{errors[device.index]}\nCUDA kernel errors might be reported late")
        return ones(size)

    monkeypatch.setattr(torch, "ones", on_a_card)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
    monkeypatch.setattr(torch.cuda, "set_device", lambda index: None)
    monkeypatch.setattr(torch.cuda, "get_device_name", "card {}".format)
    best_device.cache_clear()
    yield errors
    best_device.cache_clear()


@pytest.mark.parametrize(
    ("errors", "device"),
    [([OLD], "cpu"), ([OLD, None], "cuda:1"), (["CUDA error: out of memory"], "cuda:0")],
)
def test_a_card_is_used_only_if_cuda_starts_on_it(cards, errors, device):
    cards += errors
    assert str(chosen_device("auto")) == device


def test_whoever_insists_on_a_gpu_is_told_why_it_does_not_start(cards):
    cards.append(OLD)
    with pytest.raises(InputError, match="no kernel image"):
        chosen_device("gpu")
    config = load_config(None)
    assert doctor._gpu(config).startswith("none that works") and OLD in doctor._gpu(config)


def test_a_node_of_ours_keeps_its_good_cards(monkeypatch):
    manager = "ray._private.accelerators.NvidiaGPUAcceleratorManager"
    script = (
        "import os; from unittest.mock import patch; from jostle.workflow.cluster import gpus\n"
        f"with patch('{manager}.get_current_node_num_accelerators', lambda: 4):\n"
        "    gpus._probe = lambda: [None, 'too old', None]; gpus.hide_faulty_gpus()\n"
        "print(os.environ['CUDA_VISIBLE_DEVICES'])"
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,0,2")
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "3,2\n"


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.device_count() > 0, reason="it needs GPUs that do not exist")
def test_on_a_ray_that_counts_two_gpus(runs, tmp_path):
    runs.environment["RAY_OVERRIDE_RESOURCES"] = '{"GPU": 2}'
    status, output = runs.shell(f"{sys.executable} -m tests.workflow.two_gpus {tmp_path}")
    assert status == 0, output
    found = json.loads((tmp_path / "found.json").read_text())
    assert not found["auto takes gpus"] and "PyTorch finds no GPU" in output
    assert sorted(found["workers"]) == [["0,1", 0], ["0,1", 1]]
