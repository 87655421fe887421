"""What one frame shows of its superpixels, and of the seams between them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jostle.core.arrays import Array, LabelImage, Mask
from jostle.core.frame import Calibration
from jostle.core.transforms import apply
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.view import View, color_distances, depth_tolerance

MEASURED, DETECTION_SIZE, _HEIGHT = 1, 3, 4
"""These are columns of `Sighting.features`."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """Unlike a view, it is small enough to keep. Its arrays have a row for each superpixel."""

    image: LabelImage
    camera: Calibration
    seeds: Array
    """The seeds are flat indices into the image."""
    areas: Array
    detections: Array
    points: Array
    """The seeds lie at these (P, 3) points in the camera's frame."""
    depths: Array
    """These (P, 2) are the least and greatest depth, or 0 and infinity if none was measured."""
    colors: Array
    depth_noise: float
    color_noise: float
    features: Array
    seams: Array
    """These (E, 2) pairs of superpixels meet."""
    seam_features: Array

    @classmethod
    def of(cls, view: View) -> Self:
        seeds, measured = view.samples[:, 0], view.cloud.measured
        points, colors = view.cloud.points, view.cloud.colors
        detections = view.detections.take(seeds)
        depths = np.column_stack([points[..., 2].min(axis=1), points[..., 2].max(axis=1)])
        depths[~measured.any(axis=1)] = 0, np.inf
        heights = apply(view.table.T_table_camera, points.mean(axis=1))[:, 2]
        tolerances = depth_tolerance(points[:, 0, 2], view.depth_noise)
        mean = colors.mean(axis=1)
        usual = np.median(mean[detections == 0] if (detections == 0).any() else mean, axis=0)
        strange = color_distances(mean, usual)
        sizes = np.bincount(detections, view.areas)[detections] * (detections > 0)
        features = [
            detections > 0,
            measured.mean(axis=1),
            np.log(view.areas / PARAMETERS.cell_px**2),
            np.log1p(sizes / PARAMETERS.min_piece_px),
            np.arcsinh(heights / tolerances),
            np.arcsinh(heights / PARAMETERS.length_unit_m),
            np.log(tolerances / PARAMETERS.length_unit_m),
            np.log1p(view.contrast.take(view.samples).mean(axis=1) / view.color_noise),
            np.log1p(mean.mean(axis=1) / view.color_noise),
            *(np.log1p(each / view.color_noise) for each in strange),
        ]
        return cls(
            view.superpixels,
            view.frame.calibration,
            seeds,
            view.areas,
            detections,
            points[:, 0],
            depths,
            mean,
            view.depth_noise,
            view.color_noise,
            np.stack(features, axis=1, dtype=np.float32),
            *_seams(view),
        )

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """This (P, P) matrix has a 1 for each superpixel and itself, and for each that it meets."""
        own = np.arange(len(self.areas))
        rows, columns = np.vstack([self.seams, self.seams[:, ::-1], np.column_stack([own, own])]).T
        return sparse.csr_array((np.ones(len(rows), np.float32), (rows, columns)))

    @cached_property
    def at_border(self) -> Array:
        """These superpixels reach the image's edge."""
        image = self.image
        return np.unique(np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]]))

    @cached_property
    def odd(self) -> Mask:
        """These superpixels stand above the support, or have no depth."""
        return (self.features[:, _HEIGHT] > 1) | (self.features[:, MEASURED] < 1 / 2)

    @cached_property
    def standing(self) -> Mask:
        """These superpixels are of something detected that stands free on the support.

        It is no arm, which would lead out of the view, and no mark, which would be flat.
        """
        islands, detected = self.islands(self.odd), self.detections > 0
        shown, whole = (np.bincount(islands, self.areas * each) for each in (detected, 1))
        free = (islands > 0) & (shown > whole / 2)[islands]
        return free & detected & (self.features[:, _HEIGHT] > 1)

    def islands(self, chosen: Mask) -> Array:
        """Number the chosen superpixels' connected groups from 1, but for those at the border."""
        nodes, groups = np.flatnonzero(chosen), np.zeros(len(chosen), int)
        groups[nodes] = 1 + connected_components(self.neighbours[nodes][:, nodes])[1]
        return groups * ~np.isin(groups, groups[self.at_border])

    def around(self, values: Array) -> Array:
        """Average (P, K) values over each superpixel and its neighbours."""
        return self.neighbours @ values / np.diff(self.neighbours.indptr)[:, None]

    def by_detection(self, values: Array) -> Array:
        """Average (P, K) values over each superpixel's detection, or around it if it has none."""
        members = sparse.csr_array((self.areas, (self.detections, np.arange(len(self.areas)))))
        means = members @ values / np.maximum(members.sum(axis=1), 1)[:, None]
        nearby = self.around(self.around(values))
        return np.where(self.detections[:, None] > 0, means[self.detections], nearby)


def _seams(view: View) -> tuple[Array, Array]:
    """Find the pairs that meet, with each seam's length, contrast, fold, step and valid depth."""
    width, reach = view.depth.shape[1], PARAMETERS.cell_px // 2
    coarse = view.superpixels[::2, ::2]
    across = np.nonzero(coarse[:, 1:] != coarse[:, :-1])
    down = np.nonzero(coarse[1:] != coarse[:-1])
    rows, columns = np.hstack([across, down])
    steps = np.repeat([1, width], [len(across[0]), len(down[0])])
    middles = 2 * (rows * width + columns) + steps
    one, other = (view.superpixels.take(middles + side * steps).astype(int) for side in (-1, 1))
    count = len(view.areas)
    keys = np.minimum(one, other) * count + np.maximum(one, other)
    keys, seam = np.unique(keys, return_inverse=True)
    line = view.frame.depth.take(middles + np.outer((-reach, 0, reach), steps), mode="clip")
    measured = (line > 0).all(axis=0)
    # Inverse depth is linear across a plane, so a plane's second difference is 0.
    before, at, after = 1 / np.where(measured, line, 1)
    scale = line[1] ** 2 / depth_tolerance(line[1], view.depth_noise)
    fold, step = np.arcsinh([(before + after - 2 * at) * scale, np.abs(after - before) * scale])
    contrast = np.log1p(view.contrast.take(middles) / view.color_noise)
    lengths = np.bincount(seam)
    means = [np.bincount(seam, each) / lengths for each in (contrast, fold, step, measured)]
    features = np.stack([np.log1p(lengths), *means], axis=1, dtype=np.float32)
    return np.column_stack(np.divmod(keys, count)), features
