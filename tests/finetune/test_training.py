import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from jostle.core.errors import JostleError
from jostle.finetune.engine.optimizer import orthogonalised
from jostle.finetune.engine.precision import Precision
from jostle.finetune.engine.trainer import Phase, Trainer
from jostle.finetune.settings import TrainingSettings


def trained(folder, loss, steps=10, dtype=torch.float32):
    """A linear layer after Adam has minimised `loss(layer, precision)`."""
    torch.manual_seed(0)
    layer, precision = torch.nn.Linear(4, 1, bias=False), Precision(torch.device("cpu"), dtype)
    phase = Phase(
        "test",
        1,
        lambda: [torch.optim.Adam(layer.parameters(), 0.1)],
        lambda _: {"error": loss(layer, precision)},
    )
    settings = TrainingSettings(minutes=10, steps=steps, checkpoint_seconds=0)
    Trainer(layer, settings, precision, folder / "checkpoint", folder).train([phase])
    return layer.weight.detach()[0]


def test_a_damaged_checkpoint_is_passed_over(tmp_path, caplog):
    (tmp_path / "checkpoint").write_bytes(b"PK\x03\x04 cut short")
    assert trained(tmp_path, lambda layer, _: layer.weight.square().sum(), 150).abs().max() < 0.01
    assert "damaged" in caplog.text


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_converges(tmp_path, dtype):
    def loss(layer, precision):
        with precision.mixed():
            out = layer(torch.eye(4))
        assert out.dtype == dtype
        return (out.float() - 1).square().sum()

    np.testing.assert_allclose(trained(tmp_path, loss, 150, dtype), 1, atol=0.02)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_a_loss_that_is_not_a_number_stops_training(tmp_path, dtype):
    with pytest.raises(JostleError, match="diverged"):
        trained(tmp_path, lambda layer, _: layer.weight.sum() * np.nan, 100, dtype)


WORKER = """
import sys, torch
from pathlib import Path
from tests.finetune.test_training import trained
rank, folder = int(sys.argv[1]), Path(sys.argv[2])
torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
print(trained(folder, lambda layer, _: (layer.weight - 2 * rank).square().mean(), 150).tolist())
"""


def test_two_workers_with_different_data_end_with_the_same_weights_between_them(tmp_path):
    options = {"env": os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, "cwd": Path(__file__).parents[2]}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, rank, tmp_path], stdout=subprocess.PIPE, **options
        )
        for rank in "01"
    ]
    first, second = (worker.communicate(timeout=120)[0].splitlines()[-1] for worker in workers)
    assert first == second
    np.testing.assert_allclose(np.array(first.strip(b"[]").split(b","), float), 1, atol=0.02)


@pytest.mark.parametrize("shape", [(16, 90), (90, 16)])
def test_orthogonalising_evens_out_the_singular_values(shape):
    torch.manual_seed(0)
    values = torch.linalg.svdvals(
        orthogonalised(torch.randn(shape) * torch.logspace(0, 1, shape[1]))
    )
    assert 0.6 < values.min() <= values.max() < 1.3
