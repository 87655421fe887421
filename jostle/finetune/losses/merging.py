"""The merger's loss, on the regions that the network finds as it is now."""

import torch
from torch import Tensor
from torch.nn import functional as F

from jostle.finetune.data.samples import IGNORE
from jostle.models.end_to_end.backbone import CELL_PX, CellMaps
from jostle.models.end_to_end.merging.merger import choices
from jostle.models.end_to_end.merging.pieces import Pieces
from jostle.models.end_to_end.merging.regions import measure
from jostle.models.end_to_end.network import EndToEndModel

_SMALLEST_PX, _USUAL_PX = 15, 500


def merging_loss(network: EndToEndModel, maps: CellMaps, ids: Tensor) -> Tensor:
    """A region stands for what most of it is on. Joining any larger piece of that is right."""
    errors, weights = [], []
    for image in range(len(ids)):
        with torch.no_grad():
            one = CellMaps(*(each[image : image + 1].float() for each in maps))
            pieces = network.pieces(one)
            regions, areas = measure(pieces), _overlaps(pieces, ids[image])
        most, truth = areas.max(dim=1)
        truth, area = truth + IGNORE, areas.sum(dim=1)
        options = choices(regions)
        theirs = truth[options]
        joins = (theirs == truth[:, None]) & (options > 0) & (truth[:, None] > 0)
        joins[:, 0] = False
        right = joins.clone()
        right[:, 0], right[:, 1] = ~joins.any(dim=1) & (truth != 0), truth == 0
        # Nothing says whether a region belongs to a neighbour that is unsure.
        open_ = (theirs == IGNORE) & (options > 0) & ~right
        logits = network.merger(regions).masked_fill(open_, -1e4)
        errors.append(-logits.log_softmax(dim=1).masked_fill(~right, -1e4).logsumexp(dim=1))
        judged = (area >= _SMALLEST_PX) & (truth != IGNORE) & (options[:, 0] > 0)
        purity = most / area.clamp(min=1)
        weights.append(judged * purity**2 * (area / _USUAL_PX).pow(0.3).clamp(max=2.5))
    error, weight = torch.cat(errors), torch.cat(weights)
    return (error * weight).sum() / (weight.sum() + 1)


def _overlaps(pieces: Pieces, ids: Tensor) -> Tensor:
    """Count each region's pixels that are unsure, on the background, and on each object."""
    by_cell = F.pixel_unshuffle(ids[None].float(), CELL_PX).flatten(1).T[pieces.flat_index]
    inside = pieces.foreground > 0
    areas = by_cell.new_zeros(len(pieces.scores), int(ids.max()) + 1 - IGNORE)
    places = pieces.owners[:, None].expand_as(by_cell), by_cell.long() - IGNORE
    return areas.index_put_(places, inside.float(), accumulate=True)
