"""`jostle import` of recordings, and the choice of their still frames."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from jostle.core.frame import Frame
from jostle.sim.noise import SensorNoise
from jostle.storage.store import Store
from jostle.vision.hands import choose_stills
from jostle.vision.stills import Stretch
from tests.drivers.filming import flickering, script, with_arm
from tests.drivers.recordings import EPOCH, write_recording
from tests.helpers import CAMERA, contents, write_frames_folder

SMALL = replace(CAMERA.scaled(0.25, 0.25), T_world_camera=None, depth_scale=0.00025)
IMAGES = "topic_id in (select id from topics where name like '%{}%')"


@cache
def scene(*places):
    """Cards 4 cm above a sloping table, with their corners at these pixels."""
    depth = np.repeat(np.linspace(0.85, 0.65, 120, dtype=np.float32)[:, None], 160, axis=1)
    color = np.full((120, 160, 3), 140, np.uint8)
    for (u, v), paint in zip(places, [(200, 60, 40), (140, 140, 150)], strict=False):
        depth[v : v + 16, u : u + 16] -= 0.04
        color[v : v + 16, u : u + 16] = paint
    return Frame(color, depth, SMALL)


def test_a_hand_s_pushes_become_one_frame_a_scene(jostle, store, tmp_path):
    rng = np.random.default_rng(0)
    places = [
        ((50, 50), (90, 60)),
        ((53, 50), (90, 60)),
        ((53, 50), (90, 60)),
        ((53, 50), (96, 66)),
    ]
    stills = [scene(*each) for each in places]
    video = list(script(stills, [((48, 56), (51, 56))] * 2 + [((88, 60), (94, 66))], rng, hold=9))
    (tmp_path / "in").mkdir()
    frames = (flickering(frame, rng, SensorNoise()) for frame, _ in video)
    path = write_recording(tmp_path / "in/a.db3", frames).rename(tmp_path / "in/By hand.DB3")
    path.chmod(0o444)
    before = contents(path.parent)
    assert jostle("import", store.path, path)[0] == 0
    kept = store.read_episode("By hand").frames
    shown = [video[round(30 * (frame.time - EPOCH))][1] for frame in kept]
    assert shown in ([0, 1, 3], [0, 2, 3])
    for frame, index in zip(kept, shown, strict=True):
        assert np.median(np.abs(frame.depth - stills[index].depth)) < 0.0006
    assert "1 repeat added nothing" in jostle("import", store.path, path)[1]
    assert contents(path.parent) == before


def test_a_real_recording_of_one_frame(jostle, store, shared):
    (path,) = (shared / "data/realsense").iterdir()
    assert jostle("import", store.path, path)[0] == 0
    (frame,) = store.read_episode(path.stem).frames
    assert frame.calibration.fx == pytest.approx(613.204, abs=1e-3)


@pytest.mark.parametrize("layout", ["bgr8", "yuyv"])
def test_colour_formats_and_a_write_ahead_database(jostle, store, tmp_path, layout):
    (tmp_path / "in").mkdir()
    path = write_recording(tmp_path / "in/a.db3", [scene((50, 50))] * 2, color_format=layout)
    with closing(sqlite3.connect(path)) as database:
        database.execute("pragma journal_mode = wal")
    assert jostle("import", store.path, path)[0] == 0
    (frame,) = store.read_episode("a").frames
    assert frame.color.astype(int) == pytest.approx(scene((50, 50)).color, abs=3)
    assert list(path.parent.iterdir()) == [path]


def garbled(path):
    write_recording(path, [scene((50, 50))] * 20)
    with closing(sqlite3.connect(path)) as database, database:
        one = (
            f"select id from messages where {IMAGES.format('Depth_0/image/data')} limit 1 offset 15"
        )
        database.execute(f"update messages set data = substr(data, 1, 200) where id = ({one})")


def without_images(path):
    write_recording(path, [scene()])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"delete from messages where {IMAGES.format('Color_0/image')}")


BAD = {
    "no such file": lambda path: None,
    "empty": lambda path: path.touch(),
    "not a RealSense": lambda path: path.write_text("notes\n" * 50),
    "cut off": lambda path: path.write_bytes(write_recording(path, [scene()]).read_bytes()[:-9000]),
    "damaged": garbled,
    "never has colour": without_images,
    "no depth": lambda path: write_recording(path, [scene()], streams=["color"]),
    "y8": lambda path: write_recording(path, [scene()], color_format="y8"),
    "never still": lambda path: write_recording(path, [scene((u, 50)) for u in range(20, 60)]),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_recording_changes_nothing(jostle, tmp_path, cause):
    BAD[cause](path := tmp_path / "bad.db3")
    code, _, error = jostle("import", tmp_path / "new", write_frames_folder(tmp_path / "a"), path)
    last = error.splitlines()[-1]
    assert code == 1 and last.startswith(f"jostle: {path}: ") and cause in last.split(": ", 2)[2]
    assert not (tmp_path / "new").exists()


def test_too_many_stills_are_refused(jostle, tmp_path, monkeypatch):
    monkeypatch.setattr("jostle.datasets.read.recordings.MAX_STILLS", 2)
    frames = [scene((u, 50)) for u in (20, 20, 40, 40, 60, 60)]
    path = write_recording(tmp_path / "a.db3", frames, fps=6)
    assert "over 2 still stretches" in jostle("import", tmp_path / "new", path)[2]


def test_a_video_keeps_every_frame_of_a_moving_arm(jostle, store, tmp_path, monkeypatch):
    frames = [with_arm(scene((50, 50)), (160, 60), (120 - 3 * i, 56)) for i in range(12)]
    path = write_recording(tmp_path / "a.db3", frames)
    assert "--video" in jostle("import", store.path, path)[2]
    assert jostle("import", store.path, path, "--video")[0] == 0
    for index, (kept, shown) in enumerate(zip(store.read_frames("a"), frames, strict=True)):
        np.testing.assert_array_equal(kept.color, shown.color)
        assert np.quantile(np.abs(kept.depth - shown.depth), 0.9) < 0.004
        assert kept.time - EPOCH == pytest.approx(index / 30, abs=0.002)
    monkeypatch.setattr("jostle.datasets.read.frames_folder.MAX_EPISODE_FRAMES", 11)
    assert "at most 11 frames" in jostle("import", tmp_path / "new", path, "--video")[2]


def test_a_video_uses_no_image_twice_and_pairs_none_across_a_gap(jostle, store, tmp_path):
    path = write_recording(tmp_path / "a.db3", [scene((20 + 5 * i, 50)) for i in range(8)])
    with closing(sqlite3.connect(path)) as database, database:
        for stream, lost in ("Color_0", 2), ("Depth_0", 5):
            for part in ("data", "metadata"):
                images = IMAGES.format(f"{stream}/image/{part}")
                one = f"select id from messages where {images} order by id limit 1 offset {lost}"
                database.execute(f"delete from messages where id = ({one})")
    assert jostle("import", store.path, path, "--video")[0] == 0
    shown = [round(30 * (frame.time - EPOCH)) for frame in store.read_frames("a")]
    assert shown == [0, 1, 3, 4, 6, 7]


def test_a_folder_with_a_recording_s_suffix_is_a_frames_folder(jostle, tmp_path):
    jostle("import", tmp_path / "new", write_frames_folder(tmp_path / "paper.bag"))
    assert list(Store(tmp_path / "new").episodes()) == ["paper.bag"]


def test_a_long_stretch_keeps_a_few_samples_from_all_of_it():
    thumbnail = replace(scene(), time=0)
    stretch = Stretch(thumbnail, 30)
    for index in range(5000):
        stretch.add(thumbnail, index)
    assert 5 < len(stretch.samples) < 12 and stretch.samples[-1] > 4000


def chosen(*thumbnails):
    rng = np.random.default_rng(0)
    return choose_stills([flickering(each, rng) for each in thumbnails], [1] * len(thumbnails))


def test_an_object_at_the_image_s_edge_is_not_a_hand():
    places = (0, 50), (20, 50), (0, 70), (0, 80), (30, 80), (0, 20)
    assert chosen(*(scene(place) for place in places)) == list(range(6))


def test_a_hand_is_told_at_the_start_at_the_edge_and_too_near_to_measure():
    a, b = scene((50, 50)), scene((60, 50))
    arm = with_arm(a, (160, 60), (70, 56))
    blind = replace(arm, depth=np.where(arm.depth < a.depth - 0.08, 0, arm.depth))
    assert chosen(arm, a, with_arm(a, (0, 90), (14, 90), lift=0), b) == [1, 3]
    assert chosen(a, blind, b) == [0, 2]


def test_an_arm_that_is_parked_in_view_is_furniture():
    parked = [with_arm(scene((u, 80)), (160, 20), (110, 20)) for u in (30, 40, 50)]
    assert chosen(*parked) == [0, 1, 2]
