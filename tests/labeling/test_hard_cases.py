"""What a user needs of the labels in each hard case, judged against the renderer's truth."""

import numpy as np
import pytest
from scipy import ndimage

from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter
from tests.labeling import scenes

CLEARLY_VISIBLE_PX = 400
STRAY_PX = 100
"""Less than a tenth of the smallest object."""


@pytest.fixture(scope="module")
def label():
    """Labels a scene with the starter segmenter, or with the scene's scripted one."""
    starter = load_segmenter("msmformer")

    def run(scene):
        frames, script = scene.episode.frames, scene.mistaken
        segmenter = starter if script is None else scenes.Scripted(frames, script)
        return load_labeler(segmenter, LabelingSettings()).label(scene.episode)

    return run


def known_miss(reason):
    """Mark a case that the starter's judges get wrong, and that docs/labeling.md lists."""
    return pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)


def id_of(labels, scene, index):
    """The id that most of a true object's labelled pixels have, over the whole episode."""
    given = labels.ids[scene.truth == index]
    assert given.any(), f"object {index} is never labelled"
    return int(np.bincount(given[given > 0]).argmax())


def assert_tracked(labels, scene, objects=None):
    """Each object has one id of its own, which fits it when in view and is unused when not."""
    objects = objects or range(1, scene.truth.max() + 1)
    ids = {index: id_of(labels, scene, index) for index in objects}
    assert len(set(ids.values())) == len(ids), f"objects share an id: {ids}"
    faults = []
    for index, given in ids.items():
        for t, (found, truth) in enumerate(zip(labels.ids, scene.truth, strict=True)):
            ours, true = found == given, truth == index
            where = f"object {index} (id {given}), frame {t}"
            if true.sum() >= CLEARLY_VISIBLE_PX:
                f = 2 * (ours & true).sum() / (ours.sum() + true.sum())
                if f <= 0.75:
                    shares = {int(i): int((found[true] == i).sum()) for i in np.unique(found[true])}
                    faults.append(f"{where}: F is {f:.2f}; its pixels by id are {shares}")
            elif (ours & ~true).sum() > STRAY_PX:
                faults.append(f"{where}: out of sight, yet {ours.sum()} pixels have its id")
    assert not faults, "\n".join(faults)
    assert_nothing_invented(labels, scene)


def assert_nothing_invented(labels, scene):
    """No pixels away from the true objects are vouched for as an object."""
    for t, truth in enumerate(scene.truth):
        away = ~ndimage.maximum_filter(truth > 0, 11)
        count = (away & (labels.ids[t] > 0) & ~labels.unsure[t]).sum()
        assert count <= STRAY_PX, f"frame {t}: {count} pixels of no object are a sure object"


def unsure_shares(labels, mask):
    """The share of the mask that is unsure, by frame, where it is clearly visible."""
    shares = {
        t: round(float(labels.unsure[t][each].mean()), 3)
        for t, each in enumerate(mask)
        if each.sum() >= CLEARLY_VISIBLE_PX
    }
    assert shares, "the scene never shows it"
    return shares


def assert_trusted(labels, scene, objects, frames=None):
    for index in objects:
        shares = unsure_shares(labels, scene.truth == index)
        worst = max(shares[t] for t in frames or shares)
        assert worst < 0.5, f"object {index} is not trusted; unsure by frame: {shares}"


def assert_unsure(labels, scene, objects):
    for index in objects:
        shares = unsure_shares(labels, scene.truth == index)
        assert min(shares.values()) > 0.9, f"object {index} is vouched for; unsure: {shares}"


def assert_table_is_sure(labels, scene, share=0.9):
    for t, truth in enumerate(scene.truth):
        sure = ((labels.ids[t] == 0) & ~labels.unsure[t])[truth == 0].mean()
        assert sure > share, f"frame {t}: only {sure:.0%} of the table is sure background"


def test_identical_objects_that_swap_places_keep_their_ids(label):
    labels = label(scene := scenes.swap())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1, 2])


@pytest.mark.parametrize("case", [scenes.topple, scenes.roll, scenes.bend])
def test_an_object_that_changes_its_looks_keeps_its_id(label, case):
    labels = label(scene := case())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1])


def test_an_object_that_hides_comes_back_with_its_id(label):
    labels = label(scene := scenes.hide())
    assert (scene.truth == 1).any(axis=(1, 2)).tolist() == [True, False, False, True]
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [3])


def test_an_object_that_leaves_the_table_takes_its_id_along(label):
    labels = label(scene := scenes.leave())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [2])


def test_a_grasped_object_does_not_lend_its_id_to_the_one_it_uncovers(label):
    labels = label(scene := scenes.uncover())
    assert not (scene.truth[0] == 2).any()
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [2])


def test_a_push_that_moves_nothing_does_no_harm(label):
    labels = label(scene := scenes.missed_push())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1])
    assert_table_is_sure(labels, scene)


@pytest.mark.parametrize(
    "seen_as_one",
    [pytest.param(True, marks=known_miss("a seam alone raises too little doubt")), False],
    ids=["seen as one", "seen as two"],
)
def test_objects_that_never_part_are_unsure_and_say_why(label, seen_as_one):
    labels = label(scene := scenes.never_part(seen_as_one))
    assert_unsure(labels, scene, [1, 2])
    assert_tracked(labels, scene, [3])
    assert_trusted(labels, scene, [3])
    instances = {instance.id: instance for instance in labels.instances}
    still, pushed = (instances[id_of(labels, scene, index)] for index in (1, 3))
    assert (still.confirmed, pushed.confirmed) == (False, True)
    assert still.reason and pushed.reason and still.reason != pushed.reason


@pytest.mark.parametrize("case", [scenes.arm, scenes.hand])
def test_what_reaches_in_is_background_and_ids_survive_it(label, case):
    labels = label(scene := case())
    assert (labels.ids[1][scene.intruder[1]] > 0).mean() < 0.02
    assert labels.unsure[1][scene.intruder[1]].mean() < 0.2
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1, 2], frames=[0, 2])


def test_a_shadow_is_not_an_object(label):
    labels = label(scene := scenes.shadow())
    assert (labels.ids[scene.intruder] > 0).mean() < 0.005
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1, 2])


def test_spare_objects_outside_the_workspace_are_unsure(label):
    labels = label(scene := scenes.spares())
    assert_unsure(labels, scene, [3, 4])
    assert_tracked(labels, scene, [1, 2])
    assert_trusted(labels, scene, [1, 2])


def test_a_change_of_exposure_changes_no_label(label):
    labels = label(scene := scenes.exposure())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1, 2])
    assert_table_is_sure(labels, scene)


@pytest.mark.parametrize("case", [scenes.flat, scenes.glass, scenes.black])
def test_an_object_that_depth_does_not_show_is_labelled(label, case):
    labels = label(scene := case())
    for t, truth in enumerate(scene.truth):
        lost = ((labels.ids[t] == 0) & ~labels.unsure[t])[truth == 1].mean()
        assert lost < 0.1, f"frame {t}: {lost:.0%} of the object is sure background"
    assert_tracked(labels, scene)
    assert_table_is_sure(labels, scene)


def test_an_empty_table_is_sure_background(label):
    labels = label(scene := scenes.empty())
    assert not labels.ids.any()
    assert not labels.instances
    assert_table_is_sure(labels, scene, 0.99)


def test_ids_survive_a_knock_to_the_camera(label):
    labels = label(scene := scenes.knock())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [2], frames=[0, 1])


def test_objects_merged_in_every_frame_are_split_once_they_slide(label):
    labels = label(scene := scenes.always_merged())
    assert_tracked(labels, scene)


@known_miss("two pushes do not outweigh the segmenter in every frame")
def test_an_object_cut_in_every_frame_is_joined_once_it_is_pushed(label):
    labels = label(scene := scenes.always_cut())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1])
    for piece in (1, 2):
        joined = (labels.ids[scene.mistaken == piece] == id_of(labels, scene, 1)).mean()
        assert joined > 0.8, f"only {joined:.0%} of piece {piece} has the object's id"


def test_an_object_that_falls_out_of_a_merged_mask_is_traced_back_into_it(label):
    labels = label(scene := scenes.unstack())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1, 2], frames=[1, 2])


def test_what_is_put_down_against_a_moved_object_is_no_part_of_it(label):
    labels = label(scene := scenes.put_down())
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1])


def test_what_is_put_down_where_a_toppled_object_stood_is_no_part_of_it(label):
    labels = label(scene := scenes.put_down_unfollowed())
    assert_tracked(labels, scene)


@known_miss("the floor has no depth, motion or detection to speak for it")
def test_the_low_floor_of_a_dish_is_part_of_it(label):
    labels = label(scene := scenes.dish())
    floor = (scene.truth == 1) & (scene.mistaken == 0)
    assert floor.sum() > 0.3 * (scene.truth == 1).sum()
    assert (labels.ids[floor] == id_of(labels, scene, 1)).mean() > 0.9


def test_a_passing_hole_in_the_depth_is_no_object(label):
    labels = label(scene := scenes.dropout())
    assert ((labels.ids[1] > 0) & (scene.truth[1] == 0)).sum() < STRAY_PX


def test_a_turn_of_the_camera_is_no_motion_and_does_not_move_the_workspace(label):
    labels = label(scene := scenes.pan())
    assert_tracked(labels, scene)
    assert_unsure(labels, scene, [1, 2, 3])


@pytest.mark.parametrize("covered", [True, False], ids=["covered", "no depth"])
def test_ids_survive_a_frame_that_cannot_show_the_objects(label, covered):
    labels = label(scene := scenes.blinded(covered))
    assert_tracked(labels, scene)
    assert_trusted(labels, scene, [1, 2], frames=[0, 2])
