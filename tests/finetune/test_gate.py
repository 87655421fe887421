import numpy as np
import pytest

from jostle.core.episode import EpisodeLabels
from jostle.finetune.gate import decide, episode_scores
from jostle.finetune.settings import GateSettings
from jostle.storage.model_choice import load_segmenter
from tests.helpers import episode_of, render_boxes


@pytest.mark.parametrize(
    ("gains", "synthetic_loss", "promoted"),
    [
        ([2, 3, 2.5], 0.5, True),
        ([5], 0, True),
        ([0, 0, 0], 0, False),
        ([9, -6, 1], 0, False),
        ([1], 0, False),
        ([0.2, 0.2], 0, False),
        ([-3, -3], -5, False),
        ([2, 3, 2.5], 6, False),
        ([np.nan, 3], 0, False),
        ([], 0, False),
    ],
)
def test_only_a_gain_beyond_the_noise_is_promoted(gains, synthetic_loss, promoted):
    assert decide(gains, synthetic_loss, GateSettings())[0] is promoted


def test_unsure_labels_do_not_count(store):
    frame, ids = render_boxes([((0.06,) * 3, 0.5, y, 0) for y in (-0.1, 0.1)])
    wrong = np.where(ids == 2, 2 + (np.arange(640) % 2), ids)[None]
    name = store.add_episode(episode_of([frame]))
    results = []
    for unsure in (wrong > 9, wrong > 1, wrong > 0):
        store.add_labels(name, EpisodeLabels(wrong, unsure), "starter", {})
        results.append([s.pct75 for s in episode_scores(store, name, [load_segmenter("depth")])])
    assert results == [[pytest.approx(100 / 3)], [100], []]
