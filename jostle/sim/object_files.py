"""A user's own objects: a folder of URDFs, or of meshes."""

from pathlib import Path

import numpy as np
import trimesh

from jostle.core.errors import InputError
from jostle.sim import textures
from jostle.sim.world import BodyPart, World

_MESH_SUFFIXES = (".obj", ".stl", ".ply", ".glb")
_SIZE_M = (0.01, 0.5)
_MAX_FACES = 40_000
"""PyBullet takes at most 131,072 vertices in one shape, and a face may bring three."""


def object_files(folder: Path) -> list[Path]:
    """Return the URDFs in or below the folder or, if it has none, the meshes."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder of objects")
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    for suffixes in ((".urdf",), _MESH_SUFFIXES):
        if found := [path for path in files if path.suffix.lower() in suffixes]:
            return found
    raise InputError(f"{folder}: holds no URDF and no mesh ({', '.join(_MESH_SUFFIXES)})")


def add_object(world: World, path: Path, scratch: Path) -> int:
    """Load a file as a free body. Textures that must be rewritten go to `scratch`."""
    if path.suffix.lower() == ".urdf":
        body = world.add_urdf(path)
        if world.bullet.getDynamicsInfo(body, -1)[0] <= 0:
            raise InputError(f"{path}: its first link has no mass, so it could never be pushed")
        _check_size(path, np.ptp(world.bounds(body), axis=0))
        world.set_surface(body, rolls=True)
        return body
    return world.add([_mesh_part(path, scratch)], mass=0.2)


def _mesh_part(path: Path, scratch: Path) -> BodyPart:
    try:
        mesh = trimesh.load(path, file_type=path.suffix[1:].lower(), force="mesh")
    except Exception as error:  # Each of trimesh's readers fails in its own way.
        raise InputError(f"{path}: cannot be read as a mesh: {error}") from error
    if not isinstance(mesh, trimesh.Trimesh) or len(mesh.faces) < 4:
        raise InputError(f"{path}: holds no solid")
    if len(mesh.faces) > _MAX_FACES:
        raise InputError(f"{path}: over {_MAX_FACES} faces; simplify it, or wrap it in a URDF")
    _check_size(path, mesh.extents)
    mesh.apply_translation(-mesh.bounds.mean(axis=0))
    material, uv = getattr(mesh.visual, "material", None), getattr(mesh.visual, "uv", None)
    image = getattr(material, "image", None) or getattr(material, "baseColorTexture", None)
    if image is not None and uv is not None:
        return BodyPart(mesh, uv, textures.save(np.array(image.convert("RGB")), scratch))
    red, green, blue = getattr(material or mesh.visual, "main_color")[:3] / 255  # noqa: B009
    return BodyPart(mesh, np.zeros((len(mesh.vertices), 2)), color=(red, green, blue))


def _check_size(path: Path, extents: np.ndarray) -> None:
    low, high = _SIZE_M
    if not low <= extents.max() <= high:
        raise InputError(
            f"{path}: {extents.max():.3g} m long; objects must be {low} to {high} m, in metres"
        )
