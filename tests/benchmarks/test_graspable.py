import numpy as np
import pytest
import trimesh

from benchmarks.grasping.graspable import admits_a_grasp
from jostle.sim import meshes
from jostle.sim.procedural.primitives import solid_part
from jostle.vision.shapes.solids import Ball, Bowl, Cuboid, Tube

FLIPPED, ON_SIDE = (np.pi, 0, 0), (np.pi / 2, 0, 0)


@pytest.mark.parametrize(
    ("solid", "euler", "admitted"),
    [
        (Ball(0.05), (0, 0, 0), False),
        (Ball(0.035), (0, 0, 0), True),
        (Cuboid(0.18, 0.12, 0.02), (0, 0, 0), False),
        (Cuboid(0.18, 0.12, 0.02), ON_SIDE, True),
        (Bowl(0.07, 0.068, 0.07), (0, 0, 0), True),
        (Bowl(0.07, 0.068, 0.07), FLIPPED, False),
        (Tube(0.06, 0.052, 0.13), ON_SIDE, True),
    ],
)
def test_the_rule_leaves_out_only_what_no_hand_could_hold(solid, euler, admitted):
    mesh = meshes.moved(solid_part(solid), euler=euler).mesh
    points, faces = trimesh.sample.sample_surface(mesh, 4000, seed=0)
    points = np.array(points) - (0, 0, mesh.bounds[0, 2])
    assert admits_a_grasp(points, mesh.face_normals[faces], np.ones(4000, bool)) == admitted
