import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from jostle.vision.metrics import score

label_images = arrays(np.uint16, (12, 16), elements=st.integers(0, 4))


def test_scores_match_the_benchmarks_scorer(shared):
    folder = shared / "reference/metrics"
    cases = json.loads((folder / "expected.json").read_text())
    assert len(cases) > 10
    for name, expected in cases.items():
        pair = (
            np.array(Image.open(folder / side / f"{name}.png")) for side in ("predicted", "true")
        )
        ours = {key: value / 100 for key, value in score(*pair).as_dict().items()}
        assert ours == pytest.approx(expected, abs=1e-6), name


@given(label_images, st.permutations([7, 300, 1, 65535]))
def test_ids_do_not_matter(labels, names):
    scores = score(np.array([0, *names], np.uint16)[labels], labels)
    assert scores.overlap_f == scores.pct75 == 100


@given(label_images, label_images)
def test_scores_lie_between_0_and_100(predicted, true):
    assert all(0 <= value <= 100 for value in score(predicted, true).as_dict().values())
