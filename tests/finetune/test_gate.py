from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from jostle.core.episode import EpisodeLabels, Instance
from jostle.finetune.gate import decide
from jostle.finetune.held_out import episode_scores
from jostle.finetune.settings import GateSettings
from jostle.storage.model_choice import load_segmenter
from tests.helpers import episode_of, render_boxes


@pytest.mark.parametrize(
    ("gains", "faults", "promoted"),
    [
        ([2, 3, 2.5], [], True),
        ([5], [], True),
        ([0, 0, 0], [], False),
        ([9, -6, 1], [], False),
        ([1], [], False),
        ([0.2, 0.2], [], False),
        ([-3, -3], [], False),
        ([2, 3, 2.5], ["it forgot"], False),
        ([np.nan, 3], [], False),
        ([], [], False),
    ],
)
def test_only_a_gain_beyond_the_noise_is_promoted(gains, faults, promoted):
    assert decide(gains, faults, GateSettings())[0] is promoted


def test_unsure_labels_do_not_count(store):
    frame, ids = render_boxes([((0.06,) * 3, 0.5, y, 0) for y in (-0.1, 0.1)])
    wrong = np.where(ids == 2, 2 + (np.arange(640) % 2), ids)[None]
    name = store.add_episode(episode_of([frame]))
    results = []
    for unsure in (wrong > 9, wrong > 1, wrong > 0):
        store.add_labels(name, EpisodeLabels(wrong, unsure), "starter", {})
        results.append([s.pct75 for s in episode_scores(store, name, [load_segmenter("depth")])])
    assert results == [[pytest.approx(100 / 3)], [100], []]


def test_only_confirmed_objects_are_judged_by(store):
    frame, ids = render_boxes([((0.06,) * 3, 0.5, y, 0) for y in (-0.1, 0, 0.1)])
    guessed = np.minimum(ids, 2)  # The two boxes that never moved were taken for one.
    moved, still = Instance(1, 0.9, "moved", True), Instance(2, 0.7, "looks", False)
    labels = EpisodeLabels(guessed[None], ids[None] > 9, (moved, still))
    store.add_labels(name := store.add_episode(episode_of([frame])), labels, "starter", {})
    segmenters = [
        SimpleNamespace(segment=lambda _, found=found: SimpleNamespace(labels=found))
        for found in (guessed, ids, np.minimum(ids, 1))
    ]
    assert [each.pct75 for each in episode_scores(store, name, segmenters)] == [100, 100, 0]

    store.add_labels(
        name, replace(labels, instances=(replace(moved, confirmed=False), still)), "", {}
    )
    assert episode_scores(store, name, segmenters) == []
