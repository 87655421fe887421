import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from jostle.vision.blanking import Blanking

BOXES = st.lists(
    st.tuples(st.integers(0, 90), st.integers(0, 90), st.integers(1, 40), st.integers(1, 40)),
    max_size=5,
)


def painted(boxes, shape=(480, 640)):
    image = np.zeros(shape, np.uint16)
    for label, (top, left, height, width) in enumerate(boxes, start=1):
        image[top : top + height, left : left + width] = label
    return image


@given(BOXES, BOXES, st.sets(st.integers(1, 5)))
def test_nothing_unsure_shows_but_at_the_edge_of_a_sure_object(objects, doubts, doubted):
    ids = painted(objects)
    unsure = (painted(doubts) > 0) | np.isin(ids, list(doubted))
    found = Blanking.of(ids, unsure)
    np.testing.assert_array_equal(found.ids, ids * ~found.blank)
    assert not doubted & set(np.unique(found.ids))
    assert not (found.blank & ~unsure & (ids == 0)).any()
    kept = (ids * np.isin(ids, np.unique(found.ids)))[:140, :140]
    edge = ndimage.maximum_filter(kept, 7) != ndimage.minimum_filter(kept, 7)
    assert not ((unsure & ~found.blank)[:140, :140] & ~edge).any()


@pytest.mark.parametrize(("shape", "reach"), [((480, 640), 3), ((720, 1280), 5)])
def test_thin_edges_cost_nothing_even_of_small_or_touching_objects(shape, reach):
    ids = painted([(50, 50, 60, 60), (70, 110, 60, 60), (200, 200, 14, 14)], shape)
    side = 2 * reach + 1
    found = Blanking.of(ids, ndimage.maximum_filter(ids, side) != ndimage.minimum_filter(ids, side))
    assert not found.blank.any()
    np.testing.assert_array_equal(found.ids, ids)


def test_a_mostly_unsure_object_goes_whole_and_a_doubtful_part_alone():
    ids, unsure = painted([(50, 50, 60, 60), (50, 200, 60, 60)]), np.zeros((480, 640), bool)
    unsure[50:110, 50:90] = unsure[50:110, 200:220] = True
    np.testing.assert_array_equal(Blanking.of(ids, unsure).blank, unsure | (ids == 1))
