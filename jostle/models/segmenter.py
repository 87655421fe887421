"""Any model folder as a `Segmenter`. Imports torch only for a model that needs it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation
from jostle.models.configs import EndToEndConfig, SegmenterConfig, read_segmenter_config


@dataclass(frozen=True, eq=False)
class NetworkSegmenter(ABC):
    config: SegmenterConfig
    zoom: bool = field(default=False, kw_only=True)
    """If true, each object is segmented again from closer up, where the network can do that."""

    @staticmethod
    def load(folder: Path, zoom: bool = False) -> NetworkSegmenter:
        config = read_segmenter_config(folder)
        if isinstance(config, EndToEndConfig):
            from jostle.models.end_to_end.runtime import load_runner
            from jostle.models.end_to_end.segmenter import EndToEndSegmenter

            return EndToEndSegmenter(config, load_runner(folder, config), zoom=zoom)
        from jostle.models.networks import load_network
        from jostle.models.segmentation_model import TiledModel
        from jostle.models.tiled_segmenter import TiledSegmenter

        network = load_network(folder)
        assert isinstance(network, TiledModel)
        return TiledSegmenter(config, network, zoom=zoom)

    @property
    @abstractmethod
    def can_zoom(self) -> bool: ...

    @abstractmethod
    def segment(self, frame: Frame) -> Segmentation: ...
