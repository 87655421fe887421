from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from jostle.core.episode import EpisodeLabels, Instance
from jostle.core.segmenter import Segmentation
from jostle.finetune.gate.decision import Comparison
from jostle.finetune.gate.held_out import EpisodeScores, HeldOut
from jostle.finetune.settings import GateSettings
from jostle.storage.models.loading import load_segmenter
from jostle.vision.masks import present
from jostle.vision.metrics import Scores
from tests.helpers import episode_of, pushed_boxes, render_boxes


def evidence(piles, frames=(), moves=()):
    piles, frames = ([Scores(*[each] * 7) for each in part] for part in (piles, frames))
    return EpisodeScores(piles, frames, list(moves))


def decided(gains, faults=(), frames=(0,), moves=(0,)):
    pairs = [(evidence(each, frames, moves), evidence([0] * len(each), [0], [0])) for each in gains]
    return Comparison.of(pairs).decide(faults, GateSettings())


@pytest.mark.parametrize(
    ("gains", "promoted"),
    [
        ([[2, 3, 2, 3], [3, 2, 4, 2]], True),
        ([[5, 6, 4, 7]], True),
        ([[0] * 4] * 3, False),
        ([[9, -6, 1, 4]], False),
        ([[9, 8, 9, 8], [-6, -5, -6, -5], [1, 2, 1, 2]], False),
        ([[-3, -3, -2, -3]] * 2, False),
        ([[np.nan, 3, 3, 3]], False),
        ([[]], False),
        ([], False),
    ],
)
def test_only_a_gain_beyond_the_noise_is_promoted(gains, promoted):
    assert decided(gains)[0] is promoted


@pytest.mark.parametrize(
    ("worse", "reason"),
    [
        ({"faults": ["it forgot"]}, "but it forgot"),
        ({"frames": [-20]}, "but it lost 20.0 on the confirmed objects"),
        ({"moves": [20]}, "agree less with what moved"),
    ],
)
def test_no_gain_on_the_piles_makes_up_for_a_failed_check(worse, reason):
    promoted, why = decided([[70, 75, 72, 74]] * 2, **worse)
    assert not promoted and reason in why


@pytest.mark.parametrize("episodes", [1, 2, 6, 24])
def test_a_model_that_is_no_better_seldom_passes_although_each_episode_has_its_favourite(episodes):
    rng, piles = np.random.default_rng(0), GateSettings().piles_for_each(episodes)
    draws = rng.normal(0, 8, (200, episodes, piles)) + rng.normal(0, 1.5, (200, episodes, 1))
    assert np.mean([decided(gains)[0] for gains in draws]) <= 0.05


def held_out(store, frames, ids, instances=(), unsure=None):
    name = store.add_episode(episode_of(frames))
    ids = np.asarray(ids)
    labels = EpisodeLabels(ids, ids > 9 if unsure is None else unsure, instances)
    store.add_labels(name, labels, "starter", {})
    return HeldOut(store, name)


def answering(*answers):
    """A segmenter that gives these masks in turn."""
    rest = (Segmentation(labels, np.ones(labels.max())) for labels in answers)
    return SimpleNamespace(segment=lambda _: next(rest))


def test_new_piles_hold_the_objects_that_moved_and_nothing_else(store):
    episode = held_out(store, *pushed_boxes(0))
    piles = list(episode.piles(6))
    assert len({pile.ids.tobytes() for pile in piles}) == 6
    assert max(len(present(pile.ids)) for pile in piles) == 2
    for pile, again in zip(piles, episode.piles(6), strict=True):
        raised = pile.bare_depth(np.s_[0:480, 0:640]) - pile.frame.depth > 0.03
        raised &= pile.frame.depth > 0
        assert raised[pile.ids > 0].mean() > 0.7 and raised[pile.ids == 0].sum() < 50
        assert np.array_equal(pile.ids, again.ids)


def test_an_unconfirmed_object_is_not_piled(store):
    instances = Instance(1, 0.9, "moved", True), Instance(2, 0.7, "looks", False)
    assert not list(held_out(store, *pushed_boxes(0), instances).piles(4))


def test_a_camera_that_turns_vouches_for_no_object_whatever_the_labels_say(store):
    frames, ids = pushed_boxes(0)
    turned = [
        replace(
            frames[0], color=np.roll(frames[0].color, by, 0), depth=np.roll(frames[0].depth, by, 0)
        )
        for by in (0, 70, 140)
    ]
    episode = held_out(store, turned, [np.roll(ids[0], by, 0) for by in (0, 70, 140)])
    (found,) = episode.evidence([load_segmenter("depth")], 4)
    promoted, why = Comparison.of([(found, found)]).decide([], GateSettings())
    assert found.moves and not promoted and "nothing to judge by" in why


@pytest.mark.parametrize("spoil", [lambda ids: np.minimum(ids, 1), lambda ids: np.roll(ids, 12, 2)])
def test_what_moved_contradicts_a_model_that_agrees_with_spoiled_labels(store, spoil):
    frames, ids = pushed_boxes(0)
    episode = held_out(store, frames, spoil(ids))
    spoiled, right = episode.evidence([answering(*spoil(ids)), answering(*ids)], 0)
    assert min(each.summary for each in spoiled.frames) > max(each.summary for each in right.frames)
    assert Comparison.of([(spoiled, right)]).faults == ("its masks agree less with what moved",)


def with_an_arm():
    """Two boxes are pushed in turn, and a beam that comes from outside the view goes with them."""
    places = [(0.5, 0.5, 0.66), (0.58, 0.5, 0.5), (0.58, 0.42, 0.7)]
    views = [
        render_boxes(
            [
                ((0.06,) * 3, left, -0.1, 0),
                ((0.06,) * 3, right, 0.1, 0),
                ((0.05, 0.6, 0.05), arm, 0.5 - 0.14 * (arm > 0.6), 0),
            ]
        )
        for left, right, arm in places
    ]
    return [frame for frame, _ in views], np.stack([ids for _, ids in views])


def test_a_model_earns_nothing_by_masking_an_arm_that_moves(store):
    frames, ids = with_an_arm()
    objects = ids * (ids < 3)
    masking, right = held_out(store, frames, objects).evidence(
        [answering(*ids), answering(*objects)], 0
    )
    assert right.moves and sum(right.moves) <= sum(masking.moves)


def test_no_piece_of_an_arm_stands_in_for_the_table_under_an_object(store):
    beam = (0.08, 0.6, 0.05), 0.58, -0.35, 0
    frames, ids = pushed_boxes(0)
    crossed, shown = render_boxes([((0.06,) * 3, 0.42, 0.1, 0), beam])
    piles = list(held_out(store, [crossed, *frames], [2 * (shown == 1), *ids]).piles(3))
    assert piles
    for pile in piles:
        raised = pile.bare_depth(np.s_[0:480, 0:640]) - pile.frame.depth > 0.03
        assert (raised & (pile.frame.depth > 0))[pile.ids == 0].sum() < 50


def test_unsure_labels_do_not_count(store):
    frame, ids = render_boxes([((0.06,) * 3, 0.5, y, 0) for y in (-0.1, 0.1)])
    wrong = np.where(ids == 2, 2 + (np.arange(640) % 2), ids)[None]
    results = []
    for unsure in (wrong > 9, wrong > 1, wrong > 0):
        (found,) = held_out(store, [frame], wrong, (), unsure).evidence([answering(ids)], 0)
        results.append([each.pct75 for each in found.frames])
    assert results == [[pytest.approx(100 / 3)], [100], []]


def test_only_confirmed_objects_are_judged_by(store):
    frame, ids = render_boxes([((0.06,) * 3, 0.5, y, 0) for y in (-0.1, 0, 0.1)])
    guessed = np.minimum(ids, 2)  # The two boxes that never moved were taken for one.
    moved, still = Instance(1, 0.9, "moved", True), Instance(2, 0.7, "looks", False)
    segmenters = [answering(found) for found in (guessed, ids, np.minimum(ids, 1))]
    found = held_out(store, [frame], [guessed], (moved, still)).evidence(segmenters, 0)
    assert [each.frames[0].pct75 for each in found] == [100, 100, 0]

    unconfirmed = held_out(store, [frame], [guessed], (replace(moved, confirmed=False), still))
    assert unconfirmed.evidence([answering(ids)], 0)[0].frames == []
