"""Carry masks through an episode with XMem."""

import pickle
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.models.folder import best_device, load_weights, read_config, set_weights
from jostle.models.inputs import rgbd_channels
from jostle.models.starters import WEIGHTS
from jostle.models.xmem.config import PAPER, MemorySettings, XMemConfig
from jostle.models.xmem.network import Encoded, XMem
from jostle.models.xmem.tracker import encode, track

_CACHED_BYTES = 500e6


def load_xmem(path: Path) -> XMem:
    """From a model folder or, at `paper` size, from one of the authors' checkpoint files."""
    if path.is_dir():
        network = XMem(read_config(path, XMemConfig))
        load_weights(network, path / WEIGHTS)
        return network
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise InputError(f"{path}: not a checkpoint that holds only tensors") from error
    network = XMem(PAPER)
    set_weights(network, weights if isinstance(weights, dict) else {}, path)
    return network


def imagenet_channels(color: Array) -> Array:
    normalised = (color / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return normalised.astype(np.float32).transpose(2, 0, 1)


class Propagator:
    """XMem over the frames of one episode. Its runs share the frames' encodings."""

    def __init__(
        self,
        network: XMem,
        frames: Sequence[Frame],
        T_table_camera: Array,
        settings: MemorySettings,
    ) -> None:
        def encoded(index: int) -> Encoded:
            if network.config.input == "rgb":
                channels = imagenet_channels(frames[index].color)
            else:
                channels = rgbd_channels(frames[index], T_table_camera)
            return encode(network, torch.from_numpy(channels).to(best_device()))

        first = encoded(0)
        size = sum(maps.nbytes for maps in (first.image, *first.features))
        self._encoded: Callable[[int], Encoded] = lru_cache(int(_CACHED_BYTES // size))(encoded)
        self._network, self._count, self._settings = network, len(frames), settings

    def propagate(self, start: int, masks: Array) -> Array:
        """Carry (N, H, W) masks from frame `start` back to the first frame and on to the last.

        Returns each mask's probability in each frame, as (T, N, H, W) uint8 out of 255.
        """
        given = torch.from_numpy(masks).float().to(best_device())
        result = np.zeros((self._count, *masks.shape), np.uint8)
        for order in (range(start, -1, -1), range(start, self._count)):
            run = track(self._network, map(self._encoded, order), given, self._settings)
            for index, joint in zip(order, run, strict=True):
                result[index] = (255 * joint[1:]).round().byte().cpu().numpy()
        return result
