"""The ray-traced training scenes."""

from dataclasses import replace

import numpy as np
import pytest

from jostle.core.frame import Calibration
from jostle.core.transforms import transform
from jostle.sim import meshes
from jostle.sim.procedural.cells.goods import GOODS, thing_maker
from jostle.sim.procedural.cells.scene import cell_views
from jostle.sim.raytracing.render import Lamp, Lighting, Renderer
from jostle.sim.raytracing.tracer import Material, Solid, Tracer
from jostle.sim.world import UnseenWorld

WHITE = Material(np.full((1, 1, 3), 255, np.uint8))


def cube_on_a_floor(material, shadows=1.0):
    """A 10 cm cube is seen from 1 m above the floor, and lit from far along x at 45 degrees."""
    floor = Solid(meshes.box((4, 4, 1)), transform(np.eye(3), (0, 0, -0.5)))
    cube = Solid(meshes.box((0.1, 0.1, 0.1)), transform(np.eye(3), (0, 0, 0.05)), label=7)
    lamp = Lamp(np.float32([[50], [0], [50]]), np.ones((3, 1), np.float32), 0.01)
    lighting = Lighting([lamp], np.zeros((3, 1), np.float32), WHITE.texture, shadows)
    pose = transform(np.diag([1.0, -1, -1]), (0, 0, 1))
    camera = Calibration(180, 180, 49.5, 49.5, T_world_camera=pose)
    renderer = Renderer(Tracer([floor, cube]), [WHITE, material], lighting)
    return renderer.render(camera, (100, 100), np.random.default_rng(0))


def test_depth_ids_and_shadow_are_where_geometry_puts_them():
    view, expected = cube_on_a_floor(WHITE), np.zeros((100, 100), int)
    expected[40:60, 40:60] = 7
    np.testing.assert_array_equal(view.ids, expected)
    np.testing.assert_allclose(view.depth, np.where(expected, 0.9, 1), atol=1e-4)
    assert view.radiance[50, [10, 31, 70], 0] == pytest.approx([0.5**0.5, 0, 0.5**0.5], abs=0.01)
    assert cube_on_a_floor(WHITE, shadows=0).radiance[50, 31, 0] > 0.7


def test_glass_has_its_label_and_shows_the_depth_behind_it():
    view = cube_on_a_floor(replace(WHITE, clear=0.9))
    assert view.ids[50, 50] == 7
    assert (view.depth[50, 50], view.depth_behind[50, 50]) == pytest.approx((0.9, 1), abs=1e-3)


@pytest.mark.parametrize("family", GOODS)
def test_every_family_makes_solids_of_a_size_that_a_table_holds(family):
    make = thing_maker(np.random.default_rng(0), {family: 1})
    for size in (0.04, 0.1, 0.1, 0.22):
        thing = make(size, None)
        assert 0.001 < thing.extents.min() <= thing.extents.max() < 0.7


def test_an_unseen_body_gives_the_pose_of_its_own_mesh():
    part = meshes.moved(meshes.box((0.1, 0.2, 0.3)), (0.5, 0, 0))
    with UnseenWorld() as world:
        world.place(body := world.add([part], 1), (1, 2, 3), (0, 0, 0.5**0.5, 0.5**0.5))
        placed = part.mesh.copy().apply_transform(world.pose(body))
        np.testing.assert_allclose(placed.bounds, world.bounds(body), atol=0.005)


def test_a_seed_gives_the_same_views_again_and_they_show_objects():
    first, again = (cell_views(np.random.default_rng(3), 2, (192, 256)) for _ in range(2))
    for view, same in zip(first, again, strict=True):
        np.testing.assert_array_equal(view.frame.color, same.frame.color)
        np.testing.assert_array_equal(view.frame.depth, same.frame.depth)
        assert view.ids.any() and np.isfinite(view.frame.depth).all()
    assert not np.array_equal(first[0].frame.color, first[1].frame.color)
