"""The viewer shows a sample of a long video."""

import json

from jostle.core.actions import Push
from jostle.core.progress import silent
from jostle.report import viewer
from jostle.report.episodes import read_rows
from tests.helpers import tiny_episode, tiny_labels


def test_it_draws_frames_from_all_of_it_and_those_with_an_action(store, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "MAX_FRAMES", 3)
    push = Push(before=1, start=(0.4, 0, 0.02), end=(0.5, 0, 0.02))
    name = store.add_episode(tiny_episode(frames=9, actions=(push,)))
    store.add_labels(name, tiny_labels(frames=9), "starter", {})
    assert viewer.write_episodes(store, read_rows(store)[0], tmp_path / "out", silent) == {}
    (file,) = (tmp_path / "out").iterdir()
    drawn = json.loads(file.read_text().partition(", ")[2].removesuffix(");\n"))
    shown = [(frame["number"], len(frame["actions"])) for frame in drawn["frames"]]
    assert drawn["count"] == 9 and shown == [(1, 0), (2, 1), (5, 0), (9, 0)]
