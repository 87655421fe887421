import numpy as np
import pytest
import torch
from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

from jostle.models.folder import place
from jostle.models.gpus import best_device
from jostle.models.raft import RaftFlow


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    return place(raft_large()).eval()


@pytest.mark.parametrize(("shape", "padded"), [((128, 128), (128, 128)), ((37, 131), (128, 136))])
def test_the_flow_is_torchvisions_own_on_the_padded_images(network, shape, padded):
    pair = np.random.default_rng(0).integers(0, 256, (2, *shape, 3), np.uint8)
    margins = [(0, 0), *((0, extra) for extra in np.subtract(padded, shape)), (0, 0)]
    images = torch.from_numpy(np.pad(pair, margins, "edge")).permute(0, 3, 1, 2).to(best_device())
    with torch.inference_mode():
        steps = network(*Raft_Large_Weights.DEFAULT.transforms()(images[:1], images[1:]))
    expected = np.dstack(steps[-1][0].cpu().numpy())[: shape[0], : shape[1]]
    flow = RaftFlow(network)(*pair)
    assert flow.dtype == np.float32
    np.testing.assert_allclose(flow, expected, atol=0.01 * np.abs(expected).mean())
