"""The regions that a network's masks cut one image into, before any are merged."""

from typing import NamedTuple

from torch import Tensor
from torch.nn import functional as F

from jostle.models.end_to_end.backbone import Cells
from jostle.models.end_to_end.indexing import take


class Pieces(NamedTuple):
    """There are R regions, of which the first is the background, and P cells with foreground."""

    numbers: Tensor
    """This (h, w) map numbers those cells from 1, and is 0 elsewhere."""
    flat_index: Tensor
    """They have these (P,) flat indices."""
    cells: Cells
    foreground: Tensor
    """Their pixels have these (P, 16) foreground logits."""
    logits: Tensor
    """The highest of a cell's (P, R) logits says which region it is in."""
    owners: Tensor
    """Those are these (P,) regions."""
    scores: Tensor
    """These (R,) scores are the probability that each region is an object."""
    sensed: Tensor
    """These (h * w, 11) values are `CellMaps.sensed`."""

    def beside(self, ways: Tensor) -> Tensor:
        """Give the (P, N) `numbers` that lie these (N, 2) steps, across and down, from each cell.

        A step is at most 1 each way. Beyond the image the number is 0.
        """
        index, columns = self.flat_index, self.numbers.shape[1]
        inside = index + 2 * (index // columns) + columns + 3
        padded = F.pad(self.numbers, (1, 1, 1, 1))
        return take(padded, inside[:, None] + (ways[:, 0] + ways[:, 1] * (columns + 2)))
