"""The stage that joins an object's pieces: what it measures, and what its choices come to."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from jostle.models.end_to_end.backbone import CELL_PX, Cells
from jostle.models.end_to_end.indexing import numbered
from jostle.models.end_to_end.merging.merger import Merger
from jostle.models.end_to_end.merging.pieces import Pieces
from jostle.models.end_to_end.merging.regions import measure, measure_counts

FEATURES = 4


def regions_of(owner_map, seed=0):
    """Measure an image of cells, in which 0 is background, over random maps."""
    torch.manual_seed(seed)
    owner_map = torch.as_tensor(owner_map)
    rows, columns = (owner_map > 0).nonzero().T
    places = (torch.stack([columns, rows], dim=-1)[None] + 0.5) * CELL_PX
    boxes = torch.cat([places - 9, places + 9], dim=-1)
    pieces = Pieces(
        numbers=numbered(owner_map.flatten() > 0).reshape(owner_map.shape),
        flat_index=rows * owner_map.shape[1] + columns,
        cells=Cells(torch.rand(1, len(rows), FEATURES), places, boxes),
        foreground=torch.randn(len(rows), 16),
        logits=None,
        owners=owner_map[rows, columns],
        scores=torch.ones(int(owner_map.max()) + 1),
        sensed=torch.rand(owner_map.numel(), 11),
    )
    return measure(pieces)


class Drawn(Merger):
    """This merger has made up its mind at random."""

    def forward(self, regions):
        return super().forward(regions) + 5 * torch.randn(len(regions.alone), 7)


@given(st.integers(0, 1000), st.integers(1, 9), st.integers(1, 12), st.integers(1, 12))
def test_any_regions_are_measured_and_join_only_larger_ones(seed, count, rows, columns):
    owner_map = np.random.default_rng(seed).integers(count + 1, size=(rows, columns))
    owner_map[0, 0] = count
    regions = regions_of(owner_map, seed)
    assert (regions.alone.shape[-1], regions.paired.shape[-1]) == measure_counts(FEATURES)
    assert regions.alone.isfinite().all() and regions.paired.isfinite().all()
    assert Merger(FEATURES).wholes(regions).tolist() == list(range(count + 1))

    wholes, areas = Drawn(FEATURES).wholes(regions).numpy(), np.bincount(owner_map.ravel())
    assert wholes[0] == 0 and (wholes[wholes] == wholes).all()
    assert (areas[wholes] >= areas)[wholes > 0].all()


@pytest.mark.parametrize(("gap", "touches", "is_paired"), [(0, 1, 1), (3, 0, 1), (90, 0, 0)])
def test_a_region_is_paired_with_a_near_one_and_has_a_seam_if_they_touch(gap, touches, is_paired):
    owner_map = np.zeros((8, 120), int)
    owner_map[:, :8], owner_map[:, 8 + gap : 12 + gap] = 1, 2
    regions = regions_of(owner_map)
    assert regions.neighbours[1:, 0].tolist() == [0, is_paired]
    assert (regions.paired[2, 0, -1] > 0) == touches
