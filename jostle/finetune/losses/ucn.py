"""UCN's loss."""

from torch import Tensor

from jostle.finetune.engine.precision import Precision
from jostle.finetune.losses.pixels import Losses, pixel_losses, ucn_loss
from jostle.models.ucn import UCN


def clustering_loss(network: UCN, images: Tensor, ids: Tensor, precision: Precision) -> Losses:
    with precision.mixed():
        maps = network.backbone(images)
    losses, points = pixel_losses(network.backbone, maps, ids)
    return losses | {"embedding": ucn_loss(points)}
