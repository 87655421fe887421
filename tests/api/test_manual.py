"""The manual's Python runs as it stands."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np

import jostle
from jostle.core.episode import EpisodeLabels
from jostle.datasets.export.job import export
from jostle.vision.metrics import score
from tests.helpers import episode_of, render_boxes

ROOT = Path(__file__).parents[2]


def run_example(page, containing, result):
    """Saves the example as a script and runs it in a new Python. Returns `result` as it ends."""
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)
    (block,) = [block for block in blocks if containing in block]
    saving = f"import numpy; numpy.save('result.npy', {result})"
    Path("example.py").write_text(f"{block}\nif __name__ == '__main__': {saving}\n")
    subprocess.run([sys.executable, "example.py"], check=True, timeout=300)
    return np.load("result.npy")


def test_the_examples_run(store, tmp_path, monkeypatch):
    boxes = [[((0.05,) * 3, 0.5, -0.1, 0), ((0.05,) * 3, 0.5, y, 0.5)] for y in (0.08, 0.12)]
    frames, truths = zip(*map(render_boxes, boxes), strict=True)
    ids = np.stack(truths)
    name = store.add_episode(episode_of(frames))
    store.add_labels(name, EpisodeLabels(ids, ids > 9), "starter", {})
    export(store, tmp_path / "frames", "frames")
    export(store, tmp_path / "data", "coco")
    (tmp_path / "frames" / name).rename(tmp_path / "my-episode")
    store.path.rename(tmp_path / "lab")
    monkeypatch.chdir(tmp_path)

    page = "docs/python.md"
    assert (ROOT / page).read_text().count("```python") == 5
    np.testing.assert_array_equal(run_example(page, "open_store", "labels.ids"), ids)
    assert run_example(page, "DataLoader", "torch.stack(images)").shape == (2, 3, 240, 320)
    assert score(run_example(page, "load_segmenter", "found.labels"), ids[0]).pct75 == 100
    assert score(run_example(page, "load_labeler", "own_labels.ids")[1], ids[1]).pct75 == 100
    best = "[plan.grasps[0].width, *plan.grasps[0].T_camera_grasp[:3, 3]]"
    width, *position = run_example(page, "load_grasp_planner", best)
    assert 0.05 < width <= 0.08
    column, row = frames[0].calibration.project(np.array(position)).round().astype(int)
    assert ids[0][row, column] > 0
    np.testing.assert_array_equal(run_example("docs/formats.md", "open_group", "ids"), ids[0])
    assert len(run_example("docs/exports.md", "CocoDetection", "data[0][1]['masks']")) == 2


def test_every_name_is_documented_and_none_brings_ray():
    text = (ROOT / "docs/python.md").read_text()
    assert all(f"jostle.{name}" in text for name in jostle.__all__)
    script = "from jostle import *; import sys; sys.exit('ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
