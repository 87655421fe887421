"""XMem as the propagator."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional as F

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.core.frame import Frame
from jostle.models import inputs
from jostle.models.download import UNREADABLE, load_cached
from jostle.models.folder import load_weights, set_weights
from jostle.models.gpus import best_device
from jostle.models.starters import CONFIG, WEIGHTS
from jostle.models.xmem.config import PAPER, MemorySettings, XMemConfig
from jostle.models.xmem.network import Encoded, XMem
from jostle.models.xmem.tracker import encode, track
from jostle.vision.points import resize_frame

PUBLISHED_URL = "https://github.com/hkchengrex/XMem/releases/download/v1.0/XMem-s012.pth"
"""The published labelling method uses this checkpoint."""


def load_xmem(path: Path) -> XMem:
    """Load XMem from a model folder or, at `paper` size, from one of its authors' checkpoints."""
    if path.is_dir():
        network = XMem(read_json(path / CONFIG, XMemConfig))
        load_weights(network, path / WEIGHTS)
        return network
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UNREADABLE as error:
        raise InputError(f"{path}: not a checkpoint that holds only tensors") from error
    network = XMem(PAPER)
    set_weights(network, weights if isinstance(weights, dict) else {}, path)
    return network


def load_published_xmem() -> XMem:
    """Load the authors' checkpoint, which is downloaded on first use."""
    return load_cached(PUBLISHED_URL, load_xmem)


@dataclass(frozen=True, eq=False)
class XMemPropagator:
    network: XMem
    memory: MemorySettings

    def propagate(
        self, frames: Iterable[Frame], masks: Array, T_table_camera: Array
    ) -> Iterator[Array]:
        """Work at the network's own scale, and yield probabilities at the size of the masks."""
        if len(masks) == 0:
            yield from (np.zeros(masks.shape, np.float32) for _ in frames)
            return
        shape = masks.shape[1:]
        # A network of coarser stride, such as the paper's, is given a larger image.
        scale = min(self.network.config.stride // 8 * inputs.working_scale(shape), 1)
        working = [max(round(side * scale), 1) for side in shape]
        given = torch.from_numpy(masks.astype(np.float32)).to(best_device())
        given = F.interpolate(given[None], working, mode="nearest-exact")[0]
        encoded = (self._encode(resize_frame(frame, scale), T_table_camera) for frame in frames)
        for joint in track(self.network, encoded, given, self.memory):
            yield F.interpolate(joint[None, 1:], shape, mode="bilinear")[0].cpu().numpy()

    def _encode(self, frame: Frame, T_table_camera: Array) -> Encoded:
        channels = inputs.encode(self.network.config.encoding, frame, T_table_camera)
        return encode(self.network, torch.from_numpy(channels).to(best_device()))
