"""The objects of the grasping trials, as URDFs whose collision shapes follow their surfaces."""

import hashlib
import tempfile
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from jostle.core.shape_classes import ShapeClass
from jostle.core.transforms import transform
from jostle.sim import meshes
from jostle.sim.procedural.primitives import published_solid, solid_part
from jostle.sim.world import muted, pybullet
from jostle.vision.shapes.solids import Bowl, Tube

CACHE = Path("runs/grasping/objects")
_DENSITY = 600
"""Kilograms a cubic metre: a 3D print."""
_URDF = """<robot name="object"><link name="body">
<visual><geometry><mesh filename="{name}-look.obj"/></geometry>
<material name="paint"><color rgba="{red} {green} {blue} 1"/></material></visual>
<collision><geometry><mesh filename="{name}-touch.obj"/></geometry></collision>
<inertial><mass value="{mass}"/>
<inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/></inertial>
</link></robot>"""
HANDLED = {"mug": "ring", "pot": "ring", "pan": "stick", "basket": "ring", "bag": "ring"}
"""The class of each one's handle."""


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    urdf: Path
    points: np.ndarray
    """(N, 3) on its true surface, in the frame of its centre of mass."""
    normals: np.ndarray
    on_handle: np.ndarray
    """(N,) bool."""


def primitive(kind: ShapeClass, rng: np.random.Generator, folder: Path) -> Model:
    solid = published_solid(kind, rng)
    mesh = solid_part(solid).mesh
    pieces = [mesh.vertices]
    if isinstance(solid, Bowl):
        outline = solid.outline()
        pieces = _staves(outline[[0, 2, 4, 6, 8, 9]], outline[[19, 17, 15, 13, 11, 10]], 16)
    elif isinstance(solid, Tube) and solid.inner_radius:
        pieces = _staves(solid.outline()[1:3], solid.outline()[[0, 3]])
    mass = float(np.clip(_DENSITY * mesh.volume, 0.02, 0.5))
    return _model(kind, [mesh], [], pieces, mass, rng, folder)


def handled(name: str, rng: np.random.Generator, folder: Path) -> Model:
    """A mug, pot, pan, basket or bag, of random size."""
    radius, height, foot, mass = {
        "mug": (0.041, 0.095, 0.93, 0.25),
        "pot": (0.08, 0.09, 0.97, 0.5),
        "pan": (0.09, 0.04, 0.8, 0.45),
        "basket": (0.08, 0.075, 0.75, 0.2),
        "bag": (0.095, 0.12, 1.0, 0.3),
    }[name]
    radius, height = rng.uniform(0.88, 1.12, 2) * (radius, height)
    outer = np.array([(foot * radius, 0), (radius, height)])
    inner = outer + np.array([(-0.004, 0.005), (-0.004, 0)])
    body = meshes.revolved([(0, 0), *outer, *inner[::-1], (0, 0.005)], sides=32).mesh
    pieces = [*_staves(outer, inner), body.vertices[body.vertices[:, 2] < 0.0051]]
    turns = np.linspace(-np.pi / 2, np.pi / 2, 9)
    cos, sin, zero = np.cos(turns), np.sin(turns), 0 * turns
    if name == "mug":
        paths = [
            np.column_stack([radius - 0.004 + 0.032 * cos, zero, height * (0.53 + 0.33 * sin)])
        ]
    elif name == "pot":
        ear = np.column_stack([radius - 0.008 + 0.042 * cos, 0.028 * sin, zero + height - 0.012])
        paths = [ear, ear * (-1, 1, 1)]
    elif name == "pan":
        paths = [np.array([(radius - 0.002, 0, height - 0.01), (radius + 0.14, 0, height + 0.015)])]
    elif name == "basket":
        paths = [np.column_stack([(radius - 0.003) * sin, zero, height - 0.005 + radius * cos])]
    else:
        body = meshes.moved(meshes.rounded((2 * radius, 0.085, height), 8), (0, 0, height / 2)).mesh
        pieces = [body.vertices]
        paths = [np.column_stack([0.55 * radius * sin, zero, height - 0.005 + 0.065 * cos])]
    girth = 0.011 if name == "pan" else 0.0055
    bead = trimesh.creation.icosphere(1, girth).vertices * (1, 1.4 if name != "pot" else 1, 1)
    links = [np.concatenate([bead + a, bead + b]) for path in paths for a, b in pairwise(path)]
    handle = [trimesh.convex.convex_hull(link) for link in links]
    return _model(name, [body], handle, pieces + links, mass, rng, folder)


@cache
def scanned(urdf: Path) -> Model:
    """A URDF of one link and one mesh. A collision shape that fills a hollow is made finer."""
    tree = ElementTree.parse(urdf)
    (link,) = tree.findall("link")
    for mesh in link.iter("mesh"):
        mesh.set("filename", str((urdf.parent / mesh.attrib["filename"]).absolute()))
    look = _mesh_of(link.find("visual"), link)
    collisions = link.findall("collision")
    filled = sum(_mesh_of(each, link).convex_hull.volume for each in collisions) > 2 * abs(
        look.volume
    )
    folder = CACHE / hashlib.sha256(str(urdf.absolute()).encode()).hexdigest()[:16]
    if filled:
        for each in collisions:
            link.remove(each)
        geometry = ElementTree.SubElement(ElementTree.SubElement(link, "collision"), "geometry")
        ElementTree.SubElement(geometry, "mesh", filename=str((folder / "touch.obj").absolute()))
    if not (folder / "object.urdf").exists():
        folder.mkdir(parents=True, exist_ok=True)
        if filled:
            _decompose(
                look.copy().apply_transform(_pose(link.find("inertial"))), folder / "touch.obj"
            )
        tree.write(folder / "object.urdf")
    return _sampled(urdf.stem, folder / "object.urdf", [look], [])


def _decompose(mesh: trimesh.Trimesh, target: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, muted(1):
        trimesh.Trimesh(mesh.vertices, mesh.faces).export(f"{scratch}/whole.obj")
        pybullet.vhacd(
            *(f"{scratch}/whole.obj", str(target), f"{scratch}/log"),
            resolution=400_000,
            concavity=0.002,
            maxNumVerticesPerCH=24,
        )


def _pose(element: ElementTree.Element | None) -> np.ndarray:
    origin = None if element is None else element.find("origin")
    given = {} if origin is None else origin.attrib
    xyz, rpy = (np.array(given.get(key, "0 0 0").split(), float) for key in ("xyz", "rpy"))
    return transform(Rotation.from_euler("xyz", rpy).as_matrix(), xyz)


def _mesh_of(element: ElementTree.Element, link: ElementTree.Element) -> trimesh.Trimesh:
    named = element.find("geometry/mesh").attrib
    mesh = trimesh.load(named["filename"], force="mesh", skip_materials=True, process=False)
    mesh.apply_scale(np.array(named.get("scale", "1 1 1").split(), float))
    return mesh.apply_transform(np.linalg.inv(_pose(link.find("inertial"))) @ _pose(element))


def _staves(outer: np.ndarray, inner: np.ndarray, count: int = 20) -> list[np.ndarray]:
    """The corners of convex pieces of the wall between two outlines of (radius, z)."""
    pieces = []
    for band in range(len(outer) - 1):
        radii, heights = np.concatenate([outer[band : band + 2], inner[band : band + 2]]).T
        for ends in pairwise(np.linspace(0, 2 * np.pi, count + 1)):
            sides = [np.column_stack([radii * np.cos(a), radii * np.sin(a), heights]) for a in ends]
            pieces.append(np.concatenate(sides))
    return pieces


def _model(
    name: str,
    body: list[trimesh.Trimesh],
    handle: list[trimesh.Trimesh],
    pieces: list[np.ndarray],
    mass: float,
    rng: np.random.Generator,
    folder: Path,
) -> Model:
    whole = trimesh.util.concatenate(body + handle)
    centre, stem = whole.center_mass, f"{name}-{rng.integers(10**9)}"
    whole.apply_translation(-centre).export(folder / f"{stem}-look.obj", include_normals=True)
    lines, count = [], 0
    for index, piece in enumerate(pieces):  # PyBullet takes the hull of each group's corners.
        lines += [f"o piece{index}", *(f"v {x} {y} {z}" for x, y, z in (piece - centre).tolist())]
        lines += [f"f {count + 1} {count + i} {count + i + 1}" for i in range(2, len(piece))]
        count += len(piece)
    (folder / f"{stem}-touch.obj").write_text("\n".join(lines) + "\n")
    red, green, blue = rng.uniform(0.1, 0.9, 3)
    urdf = folder / f"{stem}.urdf"
    urdf.write_text(_URDF.format(name=stem, mass=mass, red=red, green=green, blue=blue))
    body, handle = ([m.copy().apply_translation(-centre) for m in each] for each in (body, handle))
    return _sampled(name, urdf, body, handle)


def _sampled(
    name: str, urdf: Path, body: list[trimesh.Trimesh], handle: list[trimesh.Trimesh]
) -> Model:
    whole = trimesh.util.concatenate(body + handle)
    count = int(np.clip(whole.area / 0.0035**2, 2000, 9000))
    points, faces = trimesh.sample.sample_surface(whole, count, seed=0)
    on_handle = faces >= sum(len(mesh.faces) for mesh in body)
    return Model(name, urdf, np.array(points), whole.face_normals[faces], on_handle)
