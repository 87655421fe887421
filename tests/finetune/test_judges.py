"""`jostle pretrain labeler`, and the simulated episodes that it learns from."""

import json

import numpy as np
import pytest

from jostle.core.transforms import apply
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.models.judges.network import load_judges
from jostle.sim.procedural.cells.episodes import shoved_episode
from jostle.storage.models.loading import load_segmenter
from jostle.tracking.view import locate
from jostle.vision.masks import erode
from jostle.vision.points import camera_points
from tests.helpers import episode_of, render_boxes


def test_an_episodes_poses_take_each_object_to_where_it_is_seen_next():
    episode = shoved_episode(np.random.default_rng((0, 3)), 4, (240, 320))
    first, last, followed, stayed = episode.frames[0], episode.ids[-1], [], []
    for label in np.unique(episode.ids[0])[1:]:
        points = camera_points(first)[erode(episode.ids[0] == label, 2) & (first.depth > 0)]
        for found, index in ((followed, label), (stayed, 0)):
            motion = episode.poses[-1, index] @ np.linalg.inv(episode.poses[0, index])
            pixels = locate(apply(motion, points), first.calibration, last.shape)
            found += list(last.take(pixels) == label)
    assert np.mean(followed) > max(0.75, np.mean(stayed) + 0.05)


def test_every_judge_is_fitted_and_the_labeller_takes_the_result(jostle, tmp_path):
    out, options = tmp_path / "judges", ("scenes=1", "minutes=0.01", "start=labeler")
    words = [word for option in options for word in ("--set", f"pretrain.{option}")]
    assert jostle("pretrain", "labeler", out, *words)[0] == 0
    assert sorted(each.name for each in out.iterdir()) == [
        "card.json",
        "config.json",
        "model.safetensors",
    ]
    assert "pretrain.scenes=1" in json.loads((out / "card.json").read_text())["command"]
    labeler = load_labeler(load_segmenter("msmformer"), LabelingSettings(judges=out))
    for (name, new), old in zip(
        labeler.judges.named_children(), load_judges().children(), strict=True
    ):
        assert not next(new.parameters()).equal(next(old.parameters())), name
    frame, ids = render_boxes([((0.06,) * 3, 0.5, 0, 0)])
    assert labeler.label(episode_of([frame])).ids[0][ids > 0].any()


@pytest.mark.parametrize("option", ["size=paper", "steps=5"])
def test_a_setting_that_would_be_ignored_is_refused(jostle, tmp_path, option):
    status, _, errors = jostle("pretrain", "labeler", tmp_path, "--set", f"pretrain.{option}")
    assert status == 1 and "does not apply to the labeller" in errors
