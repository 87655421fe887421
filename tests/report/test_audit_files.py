"""The drafts as labelling tools need them, and the shapes that those tools save."""

import json

import numpy as np
import pytest

from jostle.report.audit.corrections import corrections
from jostle.report.audit.drafts import write_drafts
from jostle.report.audit.tool_files import read_annotations
from jostle.vision.metrics import score
from tests import shapes


def test_each_draft_is_one_short_polygon_even_with_a_hole_or_two_pieces(tmp_path):
    ids = shapes.drawing(0)[1]
    write_drafts(tmp_path, {"001": ids})
    for each in json.loads((tmp_path / "draft.json").read_text())["annotations"]:
        (polygon,) = each["segmentation"]
        assert 6 <= len(polygon) < 200 and "bbox" not in each
    for file in ("draft.json", "labelme/001.json"):
        (drawing,) = read_annotations(tmp_path / file)
        assert drawing.name == "001" and score(drawing.ids, ids).overlap_f > 98.5


def test_untouched_drafts_of_ragged_masks_are_never_taken_for_corrections(tmp_path):
    rng = np.random.default_rng(0)
    ids = np.kron(rng.integers(0, 4, (12, 16)), np.ones((5, 5))).astype(np.uint16)
    ids[rng.random(ids.shape) < 0.01] = 4
    ids[0, 0], ids[30] = 5, 6
    write_drafts(tmp_path, {"001": ids})
    assert corrections(tmp_path, {"001": ids}, {"001"}) == {}


@pytest.mark.parametrize(
    ("kind", "points", "area"),
    [
        ("rectangle", [[30, 20], [10, 10]], 200),
        ("oriented_rectangle", [[20, 10], [30, 20], [20, 30], [10, 20]], 200),
        ("circle", [[20, 20], [26, 28]], 314),
    ],
)
def test_labelmes_other_shapes_are_filled(tmp_path, kind, points, area):
    drawn = [{"shape_type": kind, "points": points}]
    data = {"imagePath": "001.png", "imageHeight": 48, "imageWidth": 64, "shapes": drawn}
    (tmp_path / "001.json").write_text(json.dumps(data))
    (drawing,) = read_annotations(tmp_path / "001.json")
    assert np.count_nonzero(drawing.ids) == pytest.approx(area, rel=0.05)
