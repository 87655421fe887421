"""RAFT as the optical flow, from torchvision."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F
from torchvision.models.optical_flow import Raft_Large_Weights, raft_large

from jostle.core.arrays import Array
from jostle.models.download import cached_path, published_weights
from jostle.models.folder import set_weights
from jostle.models.gpus import best_device

_MULTIPLE = 8
_MIN_SIDE = 128


def load_raft() -> RaftFlow:
    """Load RAFT with torchvision's default weights, downloaded on first use and checked by hash."""
    published = Raft_Large_Weights.DEFAULT
    network = raft_large()
    set_weights(network, published_weights(published, "RAFT"), cached_path(published.url))
    return RaftFlow(network)


@dataclass(frozen=True, eq=False)
class RaftFlow:
    network: nn.Module

    @torch.inference_mode()
    def __call__(self, source: Array, target: Array) -> Array:
        """Find where each pixel of the RGB `source` went, as (H, W, 2) x and y offsets."""
        height, width = source.shape[:2]
        rows = max(-height % _MULTIPLE, _MIN_SIDE - height)
        columns = max(-width % _MULTIPLE, _MIN_SIDE - width)
        pair = torch.from_numpy(np.stack([source, target])).to(best_device())
        pair = F.pad(pair.permute(0, 3, 1, 2) / 127.5 - 1, (0, columns, 0, rows), mode="replicate")
        flow = self.network(pair[:1], pair[1:])[-1][0, :, :height, :width]
        return flow.permute(1, 2, 0).contiguous().cpu().numpy()
