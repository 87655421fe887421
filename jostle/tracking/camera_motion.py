"""Estimate how the camera moved between two views, and how its exposure changed."""

from collections.abc import Sequence

import cv2
import numpy as np

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.rigid_motion import moved
from jostle.tracking.view import View
from jostle.vision.masks import erode

_MIN_PNP_POINTS = 8


def exposure_gain(before: Array, after: Array) -> Array:
    """Give the factor by which each channel of the colour grew between two images."""
    side = PARAMETERS.cell_px
    old, new = (each[::side, ::side].reshape(-1, 3).astype(np.float32) for each in (before, after))
    return np.median((new + 1) / (old + 1), axis=0)


def camera_motion(before: View, after: View, gain: Array) -> Array:
    """Give `T_after_before`: of staying, the given poses and the background's motion, the best."""
    guesses = [np.eye(4), *_from_corners(before, after)]
    old, new = (view.frame.calibration.T_world_camera for view in (before, after))
    if old is not None and new is not None and not np.array_equal(old, new):
        guesses.append(np.linalg.inv(new) @ old)
    best, unexplained = best_for_the_scene(guesses, before, after, gain)
    if unexplained > PARAMETERS.lost_camera_share:
        level = np.linalg.inv(after.table.T_table_camera) @ before.table.T_table_camera
        guesses = [guesses[best], level, *_from_keypoints(before, after)]
        best, _ = best_for_the_scene(guesses, before, after, gain)
    return guesses[best]


def best_for_the_scene(
    motions: Sequence[Array], before: View, after: View, gain: Array
) -> tuple[int, float]:
    """Choose the motion that explains the whole view best, and give the share that it does not.

    Only what each motion and the first both keep in view is compared.
    """
    cloud = before.cloud[:, 1].exposed(gain)
    misfit = after.test(moved(np.array(motions), cloud.points), cloud)
    costs = np.maximum.reduce([misfit.hue, misfit.in_front, misfit.behind])
    weights = (misfit.pixels >= 0) * before.areas / before.areas.sum()
    best = int(((costs - costs[0]) * weights * (misfit.pixels[0] >= 0)).sum(axis=1).argmin())
    return best, float((weights[best] * (costs[best] > PARAMETERS.changed_cost)).sum())


def _from_corners(before: View, after: View) -> list[Array]:
    """Follow the background's corners. The objects' strong ones would crowd out its faint ones."""
    old, new = _halved(before), _halved(after)
    bare = erode(((before.detections == 0) & (before.frame.depth > 0))[::2, ::2], 2).astype(
        np.uint8
    )
    spacing = PARAMETERS.cell_px
    starts = cv2.goodFeaturesToTrack(
        old, PARAMETERS.corners, PARAMETERS.corner_quality, 2 * spacing, mask=bare
    )
    if starts is None:
        return []
    ends, found, _ = cv2.calcOpticalFlowPyrLK(old, new, starts, None)
    return _from_matches(before, after, starts[found > 0], ends[found > 0])


def _from_keypoints(before: View, after: View) -> list[Array]:
    """Match ORB keypoints, which works however far the camera went."""
    orb = cv2.ORB.create(fastThreshold=int(PARAMETERS.min_color_tolerance_levels))
    (old, old_codes), (new, new_codes) = (
        orb.detectAndCompute(_halved(view), None) for view in (before, after)
    )
    if not old or not new:
        return []
    matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(old_codes, new_codes)
    starts = np.array([old[match.queryIdx].pt for match in matches])
    ends = np.array([new[match.trainIdx].pt for match in matches])
    return _from_matches(before, after, starts, ends)


def _from_matches(before: View, after: View, starts: Array, ends: Array) -> list[Array]:
    """Solve for the camera's motion from (N, 2) columns and rows in the halved images."""
    if len(starts) < _MIN_PNP_POINTS:
        return []
    # An arm may own most of the corners, but it leaves some where they were.
    if (
        2 * np.quantile(np.linalg.norm(ends - starts, axis=1), 1 / 4)
        < PARAMETERS.min_camera_shift_px
    ):
        return []
    columns, rows = np.rint(2 * starts).astype(int).T
    pixels = np.ravel_multi_index((rows, columns), before.depth.shape, mode="clip")
    camera = after.frame.calibration
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    search = cv2.UsacParams()
    search.threshold, search.maxIterations = PARAMETERS.camera_inlier_px, PARAMETERS.corners
    points, ends = before.points(pixels).astype(float), 2 * ends.astype(float)
    found, _, turn, shift, inliers = cv2.solvePnPRansac(points, ends, matrix, None, params=search)
    if not found or len(inliers) < _MIN_PNP_POINTS:
        return []
    kept = inliers.astype(int)
    turn, shift = cv2.solvePnPRefineLM(points[kept], ends[kept], matrix, None, turn, shift)
    return [transform(cv2.Rodrigues(turn)[0], shift[:, 0])]


def _halved(view: View) -> Array:
    return cv2.pyrDown(cv2.cvtColor(view.frame.color, cv2.COLOR_RGB2GRAY))
