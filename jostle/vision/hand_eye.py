"""Eye-to-hand calibration: `T_world_grasp @ T_grasp_board = T_world_camera @ T_camera_board`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, compress

import cv2
import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Calibration
from jostle.core.transforms import apply, transform

_MIN_POSES = 10
_FOLDS = 4
_OUTLIER_PX, _NOISE_PX = 1.5, 0.1
_HELD_OUT_M = 0.003
_MAX_DEVIATION_M, _MAX_DEVIATION_RAD = 0.004, np.radians(0.5)
_PRINT_ERROR = 0.1


@dataclass(frozen=True, eq=False)
class Sighting:
    T_world_grasp: Array
    points: Array
    """These (N, 3) corners are in the board's frame."""
    pixels: Array


@dataclass(frozen=True, eq=False)
class HandEye:
    T_world_camera: Array
    T_grasp_board: Array
    scale: float = 1.0
    """The print has this scale. Printers shrink pages, and the arm's travel shows by how much."""

    def in_camera(self, seen: Sighting) -> Array:
        T_camera_grasp = np.linalg.inv(self.T_world_camera) @ seen.T_world_grasp
        return apply(T_camera_grasp @ self.T_grasp_board, self.scale * seen.points)

    def residuals(self, seen: Sighting, camera: Calibration) -> Array:
        """Give the (N, 2) reprojection errors, in pixels."""
        return np.asarray(camera.project(self.in_camera(seen)) - seen.pixels)

    def errors(self, sightings: Sequence[Sighting], camera: Calibration) -> Array:
        """Give each sighting's root mean square reprojection error, in pixels."""
        return np.sqrt([2 * np.mean(self.residuals(seen, camera) ** 2) for seen in sightings])


def solve(sightings: Sequence[Sighting], camera: Calibration) -> tuple[HandEye, dict[str, float]]:
    """Give the fit and its figures, or raise an `InputError` if it cannot be trusted."""
    if len(sightings) < _MIN_POSES:
        raise InputError(f"the board was seen in {len(sightings)} poses; {_MIN_POSES} are needed")
    found = fit(sightings, camera)
    errors = found.errors(sightings, camera)
    kept = list(compress(sightings, errors < max(_OUTLIER_PX, 3 * np.median(errors))))
    if len(kept) < max(_MIN_POSES, 0.7 * len(sightings)):
        raise InputError(
            f"only {len(kept)} of {len(sightings)} poses agree: did the card slip or bend?"
        )
    found, deviations = _refined(found, kept, camera)
    turn, shift = np.linalg.norm(deviations[:3]), np.linalg.norm(deviations[3:6])
    if (held_out := _held_out(found, kept, camera)) > _HELD_OUT_M:
        raise InputError(
            f"the board is {1000 * held_out:.1f} mm from where the fit puts it, and the limit is "
            f"{1000 * _HELD_OUT_M:g}: did the card slip or bend, or the camera sway?"
        )
    if not (shift < _MAX_DEVIATION_M and turn < _MAX_DEVIATION_RAD):
        raise InputError(
            f"the poses leave the camera's place in doubt by {1000 * shift:.3g} mm and "
            f"{np.degrees(turn):.2g} degrees: the arm needs more room to turn and travel in view"
        )
    if abs(found.scale - 1) > _PRINT_ERROR:
        raise InputError(f"the board measures {found.scale:.0%} of its size: print it at 100%")
    return found, {
        "poses": len(kept),
        "outliers": len(sightings) - len(kept),
        "held_out_mm": 1000 * held_out,
        "doubt_mm": float(1000 * shift),
        "doubt_degrees": float(np.degrees(turn)),
        "print_scale": found.scale,
    }


def fit(sightings: Sequence[Sighting], camera: Calibration) -> HandEye:
    """Fit from the four poses that best explain most of the others. The result is not judged."""
    hands = np.array([seen.T_world_grasp for seen in sightings])
    boards = np.array([_board_pose(seen, camera) for seen in sightings])
    rng = np.random.default_rng(0)
    draws = (rng.choice(len(hands), 4, replace=False) for _ in range(60))
    guesses = (_closed_form(hands[some], boards[some]) for some in draws)
    best = min(guesses, key=lambda guess: float(np.median(guess.errors(sightings, camera))))
    return _refined(best, sightings, camera, "cauchy")[0]


def _board_pose(seen: Sighting, camera: Calibration) -> Array:
    rays = (seen.pixels - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    _, turn, shift = cv2.solvePnP(
        seen.points, rays, np.eye(3), np.zeros(4), flags=cv2.SOLVEPNP_SQPNP
    )
    return transform(Rotation.from_rotvec(turn.ravel()).as_matrix(), shift.ravel())


def _closed_form(hands: Array, boards: Array) -> HandEye:
    """The hand and the board turn about one axis, which each gives in its own frame."""
    first, second = np.array(list(combinations(range(len(hands)), 2))).T
    axes = [
        Rotation.from_matrix(poses[second, :3, :3] @ poses[first, :3, :3].mT).as_rotvec()
        for poses in (hands, boards)
    ]
    left, _, right = np.linalg.svd(axes[0].T @ axes[1])
    rotation = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    design = np.concatenate([hands[:, :3, :3], np.tile(-np.eye(3), (len(hands), 1, 1))], axis=2)
    known = boards[:, :3, 3] @ rotation.T - hands[:, :3, 3]
    shifts = np.linalg.lstsq(design.reshape(-1, 6), known.ravel(), rcond=1e-3)[0]
    held = Rotation.from_matrix(hands[:, :3, :3].mT @ rotation @ boards[:, :3, :3]).mean()
    return HandEye(transform(rotation, shifts[3:]), transform(held.as_matrix(), shifts[:3]))


def _refined(
    start: HandEye, sightings: Sequence[Sighting], camera: Calibration, loss: str = "linear"
) -> tuple[HandEye, Array]:
    """Minimise the error in pixels. The standard errors start with the camera's turn and shift."""

    def nudged(steps: Array) -> HandEye:
        camera_step, board_step = (
            transform(Rotation.from_rotvec(step[:3]).as_matrix(), step[3:])
            for step in steps[:12].reshape(2, 6)
        )
        poses = start.T_world_camera @ camera_step, start.T_grasp_board @ board_step
        return HandEye(*poses, start.scale + float(steps[12]))

    def residuals(steps: Array) -> Array:
        guess = nudged(steps)
        return np.concatenate([guess.residuals(seen, camera) for seen in sightings]).ravel()

    result = least_squares(residuals, np.zeros(13), loss=loss, x_scale="jac", max_nfev=40)
    # An arm's own error moves all the corners of a pose alike, so a pose counts as three points.
    variance = max(np.mean(result.fun**2), _NOISE_PX**2) * len(result.fun) / (6 * len(sightings))
    information = result.jac.T @ result.jac + 1e-3 * np.eye(13)
    return nudged(result.x), np.sqrt(variance * np.abs(np.diag(np.linalg.inv(information))))


def _held_out(found: HandEye, sightings: list[Sighting], camera: Calibration) -> float:
    """Cross-validate the fit, and give the root mean square miss across the view, in metres."""
    gaps = []
    for fold in range(_FOLDS):
        rest = [seen for index, seen in enumerate(sightings) if index % _FOLDS != fold]
        guess = _refined(found, rest, camera)[0]
        for seen in sightings[fold::_FOLDS]:
            gaps.append(guess.residuals(seen, camera) / camera.fx * guess.in_camera(seen)[:, 2:])
    return float(np.sqrt(2 * np.mean(np.concatenate(gaps) ** 2)))
