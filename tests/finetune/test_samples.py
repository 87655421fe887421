from dataclasses import replace

import numpy as np
import pytest

from jostle.core.progress import silent
from jostle.finetune.data.copy_paste import PasteFrame, copy_paste
from jostle.finetune.data.samples import Clip, augment, object_window, pile_window
from jostle.finetune.data.stored import StoredFrames
from jostle.models.inputs import XYZ_PER_METRE
from jostle.vision.masks import erode
from jostle.vision.table import find_table
from tests.helpers import CAMERA, add_labeled_boxes, render_boxes


def labeled(boxes, **options):
    frame, ids = render_boxes(boxes, **options)
    return PasteFrame(frame, ids.astype(np.int16), ids > 9, find_table(frame).T_table_camera)


@pytest.mark.parametrize("window", [pile_window, object_window])
def test_augmented_crops_keep_ids_heights_and_normals_together(window):
    scene = labeled([((0.1, 0.1, 0.05), 0.5, 0, 0.3)])
    clip = Clip((scene,), scene.T_table_camera, scales=(0.5, 1.0))
    rng = np.random.default_rng(0)
    crops = [augment(clip, window(clip, 128, rng), 128, "table", rng) for _ in range(12)]
    crops = [(image[0], ids[0]) for image, ids in crops if (ids == 1).mean() > 0.1]
    assert len(crops) >= 8
    for image, ids in crops:
        assert np.median(image[ids == 1, 5]) / XYZ_PER_METRE == pytest.approx(0.05, abs=0.005)
        assert np.median(image[ids == 0, 8]) > 0.6
        assert np.abs(image[ids == 0, 5]).mean() / XYZ_PER_METRE < 0.004
        assert np.median(np.diff(image[..., 3], axis=1)) > 0


def test_an_object_set_down_in_another_frame_keeps_its_height_and_its_label(monkeypatch):
    for chance in ("_ON_TOP", "_PROPPED"):
        monkeypatch.setattr(f"jostle.finetune.data.copy_paste.{chance}", 0)
    scene = labeled([((0.08, 0.08, 0.03), 0.5, 0, 0)])
    other = labeled([((0.05, 0.05, 0.02), 0.5, -0.2, 0), ((0.05, 0.05, 0.07), 0.4, 0.2, 0)])
    other = replace(other, unsure=other.ids == 1)
    before, table, added = scene.ids.copy(), find_table(scene.frame), 0
    for rng in map(np.random.default_rng, range(10)):
        pile = copy_paste(scene, [other], rng)
        new = pile.ids == 2
        np.testing.assert_array_equal(pile.frame.depth[~new], scene.frame.depth[~new])
        if new.any():
            added += 1
            heights = table.heights(pile.frame)[erode(new, 1) & (pile.frame.depth > 0)]
            assert np.quantile(heights, 0.8) == pytest.approx(0.07, abs=0.004)
    assert added >= 7
    np.testing.assert_array_equal(scene.ids, before)


def test_objects_are_not_carried_between_cameras():
    moved = CAMERA.T_world_camera.copy()
    moved[2, 3] += 0.2
    box = [((0.05,) * 3, 0.5, 0, 0)]
    scene, other = labeled(box), labeled(box, camera=replace(CAMERA, T_world_camera=moved))
    assert copy_paste(scene, [other] * 5, np.random.default_rng(0)).ids.max() == 1


def test_a_store_larger_than_the_pool_streams_through_it(store):
    add_labeled_boxes(store, 4)
    source = StoredFrames(store, dict.fromkeys(store.episodes(), 1), 1, 0, silent)
    rng = np.random.default_rng(0)
    corners = {source.draw(rng).views[0].frame.color[:8, :8].tobytes() for _ in range(80)}
    assert len(corners) == 4 and len(source._pool) == 1


def test_a_twin_of_an_object_in_the_scene_is_seldom_added():
    scene = labeled([((0.05,) * 3, 0.5, 0, 0)])
    other = labeled([((0.05,) * 3, 0.5, -0.2, 0), ((0.05,) * 3, 0.5, 0.2, 0)])
    scene.frame.color[scene.ids == 1] = 200, 30, 30
    other.frame.color[other.ids == 1] = 180, 28, 26
    other.frame.color[other.ids == 2] = 30, 30, 200
    piles = [copy_paste(scene, [other], rng) for rng in map(np.random.default_rng, range(20))]
    blues = [pile.frame.color[pile.ids == 2][0, 2] for pile in piles if pile.ids.max() == 2]
    assert len(blues) >= 15 and blues.count(200) >= len(blues) - 1
