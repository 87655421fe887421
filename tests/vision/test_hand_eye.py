from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle.core.errors import InputError
from jostle.core.transforms import apply, transform
from jostle.vision.hand_eye import Sighting, solve
from tests.helpers import CAMERA

CORNERS = 0.03 * np.array([(x, y, 0) for x in (-1.5, -0.5, 0.5, 1.5) for y in (-1, 0, 1)])
HELD = transform(Rotation.from_euler("xy", (1.6, 0.1)).as_matrix(), (0.01, 0, 0.08))


def nudge(rng, turn, shift):
    rotation = Rotation.from_rotvec(rng.uniform(-1, 1, 3) * turn).as_matrix()
    return transform(rotation, rng.uniform(-1, 1, 3) * shift)


def sightings(count=24, turn=0.5, travel=0.12, scale=0.97, slip=0.0, seed=0):
    rng, found = np.random.default_rng(seed), []
    for _ in range(count):
        T_camera_board = nudge(rng, turn, travel)
        T_camera_board[2, 3] += 0.55
        T_world_grasp = CAMERA.T_world_camera @ T_camera_board @ np.linalg.inv(HELD)
        pixels = CAMERA.project(apply(T_camera_board @ nudge(rng, 0, slip), scale * CORNERS))
        found.append(Sighting(T_world_grasp, CORNERS, pixels + rng.normal(0, 0.3, pixels.shape)))
    return found


@pytest.mark.parametrize("seed", range(3))
def test_outliers_are_rejected_and_a_shrunken_print_does_no_harm(seed):
    seen = sightings(seed=seed)
    for index, wrong in ((0, seen[0].pixels[::-1]), (7, seen[7].pixels + 9), (9, seen[3].pixels)):
        seen[index] = replace(seen[index], pixels=wrong)
    found, figures = solve(seen, CAMERA)
    error = np.linalg.inv(CAMERA.T_world_camera) @ found.T_world_camera
    assert np.linalg.norm(error[:3, 3]) < 0.002
    assert np.degrees(Rotation.from_matrix(error[:3, :3]).magnitude()) < 0.3
    assert figures["outliers"] == 3 and figures["print_scale"] == pytest.approx(0.97, abs=0.004)
    assert 0.25 < figures["held_out_mm"] < 0.6, "0.3 pixels each way are 0.4 mm at that distance"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"count": 8}, "10 are needed"),
        ({"turn": 0}, "in doubt"),
        ({"turn": np.array([0, 0, 1])}, "in doubt"),
        ({"turn": np.array([0.6, 0, 0])}, "in doubt"),
        ({"travel": 0}, "in doubt"),
        ({"slip": 0.008}, "slip"),
        ({"scale": 0.8}, "print it at 100%"),
    ],
)
def test_a_poor_or_degenerate_solution_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        solve(sightings(**changes), CAMERA)
