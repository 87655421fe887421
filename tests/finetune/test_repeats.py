"""Frames that repeat earlier ones keep their labels, and are neither trained on nor judged by."""

from dataclasses import replace

import numpy as np
import pytest

import jostle
from jostle.core.episode import EpisodeLabels
from jostle.core.progress import silent
from jostle.finetune.data.stored import StoredFrames
from jostle.finetune.gate.held_out import HeldOut
from jostle.storage.episode_arrays import StoredEpisode
from tests.helpers import episode_of, pushed_boxes


@pytest.fixture
def read(store, monkeypatch):
    """Store a video whose frames 1 and 3 are repeats, and give the set of frames read since."""
    (frame,), ids = pushed_boxes(0, pushes=0)
    ids = ids.repeat(4, axis=0)
    store.add_episode(episode_of([replace(frame, time=index) for index in range(4)]), "video")
    store.add_labels("video", EpisodeLabels(ids, ids > 9, repeats=(1, 3)), "starter", {})
    indices, original = set(), StoredEpisode.frame
    monkeypatch.setattr(StoredEpisode, "frame", lambda e, i: indices.add(i) or original(e, i))
    return indices


def test_only_the_data_set_reads_repeats(store, read):
    StoredFrames(store, {"video": 1}, 10, 0, silent).draw(np.random.default_rng(0))
    assert read == {0, 2}
    read.clear()
    HeldOut(store, "video")
    assert read == {0, 2}
    assert [len(target["masks"]) for _, target in jostle.Dataset(store.path)] == [2] * 4
