"""What the end-to-end MSMFormer and Mask R-CNN have in common."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.models.backbones.maps import pick
from jostle.models.configs import EndToEndMaskRCNNConfig, EndToEndMSMFormerConfig
from jostle.models.end_to_end.backbone import Backbone, CellMaps, Cells, coverage, evenly_by_object
from jostle.models.end_to_end.indexing import first, indices, numbered
from jostle.models.end_to_end.merging.merger import Merger
from jostle.models.end_to_end.merging.pieces import Pieces
from jostle.models.segmentation_model import SegmentationModel

_MAX_SAMPLES = 3072
"""Objects are looked for in at most about this many cells, which bounds the time and the memory."""


class Masks(NamedTuple):
    logits: Tensor
    """The highest of these (K, P) logits, if it is above 0, says which object a cell is on."""
    scores: Tensor
    """These (K,) scores are the probability that each is an object."""


class EndToEndModel(SegmentationModel, ABC):
    def __init__(self, config: EndToEndMSMFormerConfig | EndToEndMaskRCNNConfig) -> None:
        super().__init__()
        self.config, self.zoom = config, None
        self.backbone = Backbone(config)
        self.merger = Merger(config.features)
        self.uses_depth: Tensor
        uses_depth = torch.tensor(float(config.input == "rgbd"))
        self.register_buffer("uses_depth", uses_depth, persistent=False)

    def maps(self, color: Tensor, depth: Tensor, focal: Tensor) -> CellMaps:
        """Run the backbone. A network of colour alone never sees the depth."""
        return self.backbone(color, depth * self.uses_depth, focal)

    def pieces(self, maps: CellMaps) -> Pieces:
        """Cut one image's foreground into regions."""
        covered = coverage(maps)
        chosen = (covered[0] > 0) | first(covered[0])
        index = indices(chosen)
        cells = self.backbone.cells(maps, index[None])
        sampled = evenly_by_object(cells, covered[:, index], _MAX_SAMPLES)[0]
        masks = self.masks(maps, cells, indices(sampled | first(sampled)))
        logits = F.pad(masks.logits, (0, 0, 1, 0)).T.contiguous()
        return Pieces(
            numbers=numbered(chosen).reshape(maps.features.shape[2:]),
            flat_index=index,
            cells=cells,
            foreground=pick(maps.foreground, index[None])[0],
            logits=logits,
            owners=logits.argmax(dim=1),
            scores=F.pad(masks.scores, (1, 0)),
            sensed=maps.sensed[0].flatten(1).T,
        )

    @abstractmethod
    def masks(self, maps: CellMaps, cells: Cells, sampled: Tensor) -> Masks:
        """Find the objects of one image among its foreground's cells, some of which are sampled."""


def unclaimed_share(logits: Tensor, claims: Tensor) -> Tensor:
    """Give the share of each of the (K, P) masks that none with a higher logit claims."""
    claims = claims.float()
    order = torch.arange(logits.shape[0], device=logits.device)
    tied = (logits[None] == logits[:, None]) & (order[None] < order[:, None])
    surer = ((logits[None] > logits[:, None]) | tied).float()
    return (claims * (surer @ claims == 0)).sum(dim=-1) / claims.sum(dim=-1).clamp(min=1.0)
