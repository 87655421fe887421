from dataclasses import replace

import numpy as np
import pytest

from jostle.core.box import Box
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter
from jostle.vision.metrics import score
from tests.helpers import episode_of, render_boxes
from tests.labeling.scenes import Scripted

HEAD, HANDLE, CUBE = (0.03, 0.08, 0.04), (0.1, 0.03, 0.025), (0.05, 0.05, 0.05)


def hammer(x, y, yaw):
    return [(HEAD, x, y, yaw), (HANDLE, x + 0.065 * np.cos(yaw), y + 0.065 * np.sin(yaw), yaw)]


def label(segmenter, frames, **fields):
    return load_labeler(segmenter, LabelingSettings()).label(episode_of(frames, **fields))


def rendered(scenes):
    return zip(*(render_boxes(boxes, seed) for seed, boxes in enumerate(scenes)), strict=True)


@pytest.fixture(scope="module")
def moving():
    """A hammer of two colours, ids 1 and 2, is pushed twice; a cube, id 3, once."""
    poses = [(0.45, 0, 0), (0.45, -0.025, 0.2), (0.45, -0.025, 0.2), (0.43, -0.05, 0.3)]
    cube = [0.068, 0.068, 0.1, 0.1]
    return tuple(
        rendered([*hammer(*p), (CUBE, 0.45, y, 0)] for p, y in zip(poses, cube, strict=True))
    )


def test_parts_that_move_as_one_are_joined_and_ids_last(moving):
    frames, parts = moving
    shuffled = [
        np.array([0, *np.roll([1, 2, 3], t)], np.uint16)[ids] for t, ids in enumerate(parts)
    ]
    labels = label(Scripted(frames, shuffled), frames)
    truth = np.array([0, 1, 1, 2])[np.concatenate(parts)]
    assert score(np.concatenate(labels.ids), truth).overlap_f > 98
    assert np.concatenate(labels.unsure)[truth > 0].mean() < 0.01


def test_objects_merged_in_one_frame_are_parted(moving):
    frames, parts = moving
    truth = [np.array([0, 1, 1, 2], np.uint16)[ids] for ids in parts]
    labels = label(Scripted(frames, [truth[0].clip(0, 1), *truth[1:]]), frames)
    assert score(labels.ids[0], truth[0]).overlap_f > 95


def test_pieces_that_never_move_are_unsure():
    frames, parts = rendered([[*hammer(0.45, 0, 0), (CUBE, 0.45, 0.15, 0)]] * 3)
    labels = label(Scripted(frames, parts), frames)
    assert labels.unsure[0][np.isin(parts[0], (1, 2))].all()
    assert not labels.unsure[0][parts[0] == 3].any()


def test_what_the_segmenter_missed_is_found_and_what_is_outside_the_workspace_is_unsure():
    frames, ids = rendered([[(CUBE, 0.5, y, 0) for y in (-0.15, 0, 0.2)]] * 2)
    workspace = Box(low=(0.3, -0.25, 0), high=(0.7, 0.1, 0.3))
    segmenter = Scripted(frames, [each * (each != 1) for each in ids])
    labels = label(segmenter, frames, workspace=workspace)
    assert score(labels.ids[0], ids[0]).pct75 == 100
    assert [labels.unsure[0][ids[0] == i].mean().round(1) for i in (0, 2, 3)] == [0, 0, 1]


@pytest.mark.parametrize("pixels", [0, 6])
def test_masks_keep_to_the_colour_if_depth_is_slightly_out_of_register(pixels):
    rod, block = (0.12, 0.012, 0.03), (0.08, 0.08, 0.06)
    frames, ids = rendered(
        [[(rod, 0.5, 0, 0), (block, 0.5, 0.15, 0.5), (block, 0.5, -0.15, 1)]] * 2
    )
    frames = [replace(frame, depth=np.roll(frame.depth, pixels, axis=1)) for frame in frames]
    labels = label(Scripted(frames, ids), frames)
    assert score(labels.ids[0], ids[0]).overlap_f > 98


def test_one_frame_gets_a_guess_but_no_trust():
    frame, ids = render_boxes([(CUBE, 0.5, 0, 0)])
    frame = replace(frame, calibration=replace(frame.calibration, T_world_camera=None))
    labels = label(load_segmenter("msmformer"), [frame])
    assert score(labels.ids[0], ids).pct75 == 100
    assert labels.unsure[labels.ids > 0].all()


def test_an_empty_table_is_background_and_a_frame_without_depth_is_unsure():
    frame, _ = render_boxes([])
    labels = label(load_segmenter("msmformer"), [frame, replace(frame, depth=0 * frame.depth)])
    assert not labels.ids.any()
    assert not labels.unsure[0].any() and labels.unsure[1].all()
