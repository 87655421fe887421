import numpy as np
import pytest

from benchmarks.quality import Quality


def test_trust_and_persistent_ids_are_counted():
    truth = np.tile(np.repeat([1, 2, 3, 0], 10), (2, 8, 1))
    ids = truth.copy()
    ids[0][ids[0] == 2] = 1  # Merged, and trusted.
    ids[1][ids[1] == 3] = 4  # Right, but under a new id and unsure.
    quality = Quality.of(ids, truth, ids == 4)
    assert (quality.objects, quality.trusted, quality.trusted_matches) == (6, 4, 3)
    assert (quality.tracks, quality.kept_tracks) == (3, 0)
    assert Quality.of(ids[[1, 1]], truth).kept_tracks == 3
    both = quality + quality
    assert (len(both.frames), both.precision, both.cover) == (4, 75, 50)


def test_a_mask_that_swallows_a_small_object_is_wrong_unless_that_part_is_unsure():
    truth = np.zeros((1, 20, 20), np.uint16)
    truth[0, :10], truth[0, 10:12] = 1, 2
    merged = truth.clip(0, 1)
    assert Quality.of(merged, truth).precision == 0
    assert Quality.of(merged, truth, unsure=truth == 2).precision == 100


def test_calibration_error_is_the_gap_between_confidence_and_the_share_right():
    rated = [(0.95, index < 15) for index in range(20)] + [(0.2, index < 4) for index in range(20)]
    assert Quality(rated=rated).calibration_error == pytest.approx(0.1)
