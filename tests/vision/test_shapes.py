"""The primitives' geometry, fitting them to rendered depth, the alignment and the weighted F."""

from dataclasses import astuple

import numpy as np
import pytest
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

from jostle.core.errors import InputError
from jostle.core.shape_classes import SHAPE_CLASSES, shape_class
from jostle.sim import meshes
from jostle.sim.procedural.primitives import solid_part
from jostle.vision.depth_filters import averaged, denoised, oil_painted
from jostle.vision.masks import erode
from jostle.vision.shapes.exemplars import EXEMPLARS
from jostle.vision.shapes.fitting import fit_shape
from jostle.vision.shapes.solids import Ball, Bowl, Cuboid, Tube
from jostle.vision.visibility import Visibility
from jostle.vision.weighted_f import weighted_f
from tests.helpers import render_things

ON_SIDE = (0, np.pi / 2, 0.7)


@pytest.mark.parametrize("kind", SHAPE_CLASSES)
def test_each_class_has_ten_exemplars_whose_distances_agree_with_their_meshes(kind):
    assert len(set(EXEMPLARS[kind])) == 10
    for solid in EXEMPLARS[kind][::9]:
        mesh = solid_part(solid).mesh
        samples, faces = trimesh.sample.sample_surface(mesh, 500, seed=0)
        assert np.abs(solid.distance(samples)).max() < 0.0012
        assert np.median(solid.distance(samples + 0.003 * mesh.face_normals[faces])) > 0.002
        points, normals = solid.surface(0.005)
        assert len(points) == pytest.approx(mesh.area / 0.005**2, rel=0.25)
        np.testing.assert_allclose(np.median(solid.distance(points + 0.001 * normals)), 1e-3, 0.3)


def fitted(kind, part):
    frame, ids = render_things([[meshes.moved(part, (0.5, 0.05, -part.mesh.bounds[0, 2]))]])
    visibility = Visibility(frame)
    mask = erode(ids == 1, 1) & visibility.raised
    return fit_shape(kind, visibility.points[mask], visibility.normals[mask], visibility)


@pytest.mark.parametrize(
    ("kind", "solid", "euler"),
    [
        # None has the proportions of an exemplar.
        ("cuboid", Cuboid(0.22, 0.09, 0.07), (0, 0, 0.5)),
        ("cuboid", Cuboid(0.12, 0.1, 0.03), ON_SIDE),
        ("cylinder", Tube(0.06, 0.054, 0.07), (0, 0, 0)),
        ("cylinder", Tube(0.033, 0.0, 0.1), (0, 0, 0)),
        ("ring", Tube(0.05, 0.038, 0.022), (0, 0, 0)),
        ("stick", Tube(0.017, 0.0, 0.24), ON_SIDE),
        ("semi-sphere", Bowl(0.08, 0.075, 0.055), (0, 0, 0)),
        ("sphere", Ball(0.0335), (0, 0, 0)),
    ],
)
def test_a_fit_finds_the_sizes_and_the_axis(kind, solid, euler):
    fit = fitted(kind, meshes.moved(solid_part(solid), euler=euler))
    assert fit.error < 0.0015
    np.testing.assert_allclose(astuple(fit.shape.solid), astuple(solid), atol=0.004, rtol=0.05)
    if kind != "sphere":
        axis = Rotation.from_euler("xyz", euler).apply((0, 0, 1))
        assert abs(axis @ fit.shape.T_world_shape[:3, 2]) > np.cos(np.radians(5))


def test_a_shape_of_the_wrong_class_does_not_fit():
    assert not fitted("sphere", meshes.box((0.2, 0.06, 0.05))).is_good


def test_a_users_word_for_a_class_may_have_any_case_and_hyphens():
    assert {shape_class(word) for word in ("Semi_Sphere", "semisphere")} == {"semi-sphere"}
    with pytest.raises(InputError, match="cuboid, cylinder, ring"):
        shape_class("handle")


def test_oil_paint_rounds_corners_and_leaves_the_rest():
    ids = np.zeros((60, 60), np.uint16)
    ids[20:40, 20:40] = 1
    ripple = np.random.default_rng(0).uniform(0, 1e-4, ids.shape)
    depth = (np.where(ids, 0.7, 0.8) + ripple).astype(np.float32)
    painted = oil_painted(depth, ids, 4)
    assert painted[20, 20] == pytest.approx(0.8, abs=1e-3)
    assert painted[20, 30] == pytest.approx(0.7, abs=1e-3)
    assert (painted[:14] == depth[:14]).all() and (
        painted[26:34, 26:34] == depth[26:34, 26:34]
    ).all()


def test_averaging_ignores_holes_and_hangs_nothing_between_two_surfaces():
    readings = np.array([[0.7, 0.7, 0, 0], [0.702, 0.8, 0.6, 0], [0.704, 0.8, 0, 0]], np.float32)
    np.testing.assert_allclose(averaged(list(readings[:, None]))[0], [0.702, 0.8, 0.6, 0], 1e-6)


def test_denoising_cuts_noise_and_spikes_and_crops_the_border():
    exposures = np.random.default_rng(0).normal(0.8, 0.002, (4, 200, 200)).astype(np.float32)
    exposures[:, 100, 100] = 0.5
    clean = denoised(list(exposures))
    assert clean[5:-5, 5:-5].std() < 0.0006 and clean[100, 100] > 0.79
    assert not clean[:2].any() and not clean[:, -2:].any()


@pytest.mark.parametrize("seed", range(5))
def test_the_weighted_f_is_that_of_the_papers_equations(seed):
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.normal(size=(2, 50, 60)), (0, 4, 4))
    true, found = field[0] > 0.03, field[0] + 0.5 * field[1] > 0.03
    error = (true != found).astype(float)
    distance, nearest = ndimage.distance_transform_edt(~true, return_indices=True)
    kernel = np.exp(-(np.mgrid[-3:4, -3:4] ** 2).sum(axis=0) / (2 * 5**2))
    spread = ndimage.correlate(error[tuple(nearest)], kernel / kernel.sum(), mode="constant")
    weighted = np.where(true, np.minimum(error, spread), error)
    weighted *= np.where(true, 1, 2 - np.exp(np.log(0.5) / 5 * distance))
    hits = (1 - weighted)[true].sum()
    precision, recall = hits / (hits + weighted[~true].sum()), hits / true.sum()
    assert weighted_f(found, true) == pytest.approx(2 * precision * recall / (precision + recall))
    assert weighted_f(true, true) == 1 and weighted_f(found, true & False) == 0
