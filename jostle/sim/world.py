"""One PyBullet simulation, behind names instead of tuples."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Calibration, Frame
from jostle.core.transforms import apply, transform


@contextmanager
def muted(descriptor: int) -> Iterator[None]:
    """Mute a file descriptor: PyBullet's C code prints what Python cannot redirect."""
    sys.stdout.flush()
    kept = os.dup(descriptor)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(kept, descriptor)
        os.close(kept)


with muted(2):
    import pybullet

_NEAR, _FAR = 0.05, 10.0
_BODY_BITS = (1 << 24) - 1
_UPRIGHT = (0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Light:
    direction: tuple[float, float, float] = (0.4, -0.5, 1.0)
    """This vector points from the scene towards the lamp."""
    ambient: float = 0.55
    diffuse: float = 0.45
    shadows: bool = False

    @classmethod
    def random(cls, rng: np.random.Generator, shadows: bool = False) -> Self:
        ambient = rng.uniform(0.35, 0.75)
        direction = (rng.uniform(-2, 2), rng.uniform(-2, 2), rng.uniform(1.5, 3))
        return cls(direction, ambient, rng.uniform(0.85, 1.15) - ambient, shadows)


@dataclass(frozen=True, eq=False)
class BodyPart:
    """A piece of an object collides as its convex hull."""

    mesh: trimesh.Trimesh
    uv: Array
    """The mesh's vertices have these (V, 2) texture coordinates."""
    texture: Path | None = None
    color: tuple[float, float, float] = (1.0, 1.0, 1.0)


class _Hull(NamedTuple):
    vertices: Array
    volume: float
    centre: Array


class _Client:
    """A client has PyBullet's functions, bound to one connection."""

    def __init__(self) -> None:
        self._id = pybullet.connect(pybullet.DIRECT)

    def __getattr__(self, name: str) -> Any:
        function = getattr(pybullet, name)
        return lambda *args, **kwargs: function(*args, **kwargs, physicsClientId=self._id)


class World:
    """A world has gravity along -z and nothing else at first. Close it to free its memory."""

    def __init__(self, time_step: float = 1 / 240, solver_iterations: int = 50) -> None:
        self.bullet = _Client()
        self.bullet.setGravity(0, 0, -9.81)
        self.bullet.setPhysicsEngineParameter(enableFileCaching=0, deterministicOverlappingPairs=1)
        self.set_pace(time_step, solver_iterations)
        self._load_texture = cache(self.bullet.loadTexture)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.bullet.disconnect()

    def set_pace(self, time_step: float, solver_iterations: int) -> None:
        self.time_step, self.solver_iterations = time_step, solver_iterations
        self.bullet.setPhysicsEngineParameter(
            fixedTimeStep=time_step, numSolverIterations=solver_iterations
        )

    def add(self, parts: list[BodyPart], mass: float, position: ArrayLike = (0, 0, 0)) -> int:
        """Add one rigid body of several parts, fixed if `mass` is 0, and return its id."""
        meshes = (part.mesh.convex_hull for part in parts)
        hulls = [_Hull(mesh.vertices, mesh.volume, mesh.center_mass) for mesh in meshes]
        visuals = [
            self.bullet.createVisualShape(
                pybullet.GEOM_MESH,
                vertices=part.mesh.vertices.tolist(),
                indices=part.mesh.faces.ravel().tolist(),
                normals=part.mesh.vertex_normals.tolist(),
                uvs=part.uv.tolist(),
                rgbaColor=(*part.color, 1.0),
            )
            for part in parts
        ]
        body = self._assemble(hulls, visuals, mass, position)
        for link, part in enumerate(parts, start=-1):
            if part.texture is not None:
                texture = self._load_texture(str(part.texture))
                self.bullet.changeVisualShape(body, link, textureUniqueId=texture)
        return body

    def _assemble(
        self, hulls: list[_Hull], visuals: list[int], mass: float, position: ArrayLike
    ) -> int:
        volumes = np.array([hull.volume for hull in hulls])
        masses = (mass * volumes / volumes.sum()).tolist()
        centres = [hull.centre.tolist() for hull in hulls]
        collisions = [
            self.bullet.createCollisionShape(pybullet.GEOM_MESH, vertices=hull.vertices.tolist())
            for hull in hulls
        ]
        links = len(hulls) - 1
        body: int = self.bullet.createMultiBody(
            masses[0],
            collisions[0],
            visuals[0],
            np.asarray(position).tolist(),
            baseInertialFramePosition=centres[0],
            linkMasses=masses[1:],
            linkCollisionShapeIndices=collisions[1:],
            linkVisualShapeIndices=visuals[1:],
            linkPositions=[(0, 0, 0)] * links,
            linkOrientations=[_UPRIGHT] * links,
            linkInertialFramePositions=centres[1:],
            linkInertialFrameOrientations=[_UPRIGHT] * links,
            linkParentIndices=[0] * links,
            linkJointTypes=[pybullet.JOINT_FIXED] * links,
            linkJointAxis=[(0, 0, 1)] * links,
        )
        self.set_surface(body, rolls=mass > 0)
        return body

    def add_urdf(self, path: Path, fixed: bool = False) -> int:
        try:
            with muted(1):
                return int(self.bullet.loadURDF(str(path), useFixedBase=fixed))
        except pybullet.error as error:
            raise InputError(f"{path}: not a URDF, or a mesh that it names is missing") from error

    def set_surface(self, body: int, rolls: bool) -> None:
        """Give a body ordinary friction. One that `rolls` loses speed, as on a real table."""
        for link in self._links(body):
            self.bullet.changeDynamics(body, link, lateralFriction=0.7)
        if rolls:
            self.bullet.changeDynamics(body, -1, linearDamping=1.0, angularDamping=3.0)

    def make_exact(self, body: int) -> None:
        """Take off the millimetre by which PyBullet pads a body, or it would be 2 mm too wide."""
        for link in self._links(body):
            self.bullet.changeDynamics(body, link, collisionMargin=1e-4)

    def remove(self, body: int) -> None:
        self.bullet.removeBody(body)

    def position(self, body: int) -> Array:
        return np.array(self.bullet.getBasePositionAndOrientation(body)[0])

    def quaternion(self, body: int) -> Array:
        return np.array(self.bullet.getBasePositionAndOrientation(body)[1])

    def place(self, body: int, position: ArrayLike, quaternion: ArrayLike | None = None) -> None:
        """Put a body at rest somewhere. The quaternion is (x, y, z, w); None keeps its own."""
        if quaternion is None:
            quaternion = self.quaternion(body)
        self.bullet.resetBasePositionAndOrientation(
            body, np.asarray(position).tolist(), np.asarray(quaternion).tolist()
        )

    def bounds(self, body: int) -> Array:
        """Return the low and high corners of a box around the body, as (2, 3)."""
        boxes = np.array([self.bullet.getAABB(body, link) for link in self._links(body)])
        return np.stack([boxes[:, 0].min(axis=0), boxes[:, 1].max(axis=0)])

    def gap(self, body: int, other: int, within: float) -> float:
        """Return the distance between two bodies, at most `within`; negative if they overlap."""
        pairs = self.bullet.getClosestPoints(body, other, within)
        return float(min((pair[8] for pair in pairs), default=within))

    def step(self, steps: int = 1) -> None:
        for _ in range(steps):
            self.bullet.stepSimulation()

    def settle(self, bodies: list[int], seconds: float = 2.0) -> None:
        """Run until the bodies are at rest, for at most this much simulated time."""
        for _ in range(round(seconds / 0.1)):
            self.step(round(0.1 / self.time_step))
            speeds = np.abs([self.bullet.getBaseVelocity(body) for body in bodies])
            if not bodies or (speeds[:, 0].max() < 0.005 and speeds[:, 1].max() < 0.1):
                return

    def render(
        self, calibration: Calibration, size: tuple[int, int], light: Light, objects: list[int]
    ) -> tuple[Frame, Array]:
        """Render a noise-free frame of (width, height), and its ids: `objects[i]` is `i + 1`."""
        frame, links = self._picture(calibration, size, light)
        ids = np.zeros(links.shape, np.uint16)
        for index, body in enumerate(objects, start=1):
            ids[links & _BODY_BITS == body] = index
        return frame, ids

    def render_parts(
        self, calibration: Calibration, size: tuple[int, int], objects: list[int]
    ) -> tuple[Frame, Array]:
        """Render a frame, and ids that number the objects' parts from 1, as they were added."""
        frame, links = self._picture(calibration, size, Light())
        ids = np.zeros(links.shape, np.uint16)
        codes = (body + ((link + 1) << 24) for body in objects for link in self._links(body))
        for index, code in enumerate(codes, start=1):
            ids[links == code] = index
        return frame, ids

    def _picture(
        self, calibration: Calibration, size: tuple[int, int], light: Light
    ) -> tuple[Frame, Array]:
        """Render a frame, and at each pixel the body plus (its link + 1) << 24, or else -1."""
        width, height = size
        view = np.diag([1.0, -1.0, -1.0, 1.0]) @ calibration.T_camera_world
        # The CPU renderer puts the centre of its frustum at pixel (W/2, H/2 - 1).
        projection = np.array(
            [
                [2 * calibration.fx / width, 0, 1 - 2 * calibration.cx / width, 0],
                [0, 2 * calibration.fy / height, 2 * (calibration.cy + 1) / height - 1, 0],
                [0, 0, (_FAR + _NEAR) / (_NEAR - _FAR), 2 * _FAR * _NEAR / (_NEAR - _FAR)],
                [0, 0, -1, 0],
            ]
        )
        _, _, rgba, buffer, bodies = self.bullet.getCameraImage(
            width,
            height,
            view.ravel("F").tolist(),
            projection.ravel("F").tolist(),
            lightDirection=light.direction,
            lightAmbientCoeff=light.ambient,
            lightDiffuseCoeff=light.diffuse,
            lightSpecularCoeff=0.05,
            shadow=int(light.shadows),
            flags=pybullet.ER_SEGMENTATION_MASK_OBJECT_AND_LINKINDEX,
            renderer=pybullet.ER_TINY_RENDERER,
        )
        color = np.asarray(rgba, np.uint8).reshape(height, width, 4)[..., :3].copy()
        bodies = np.reshape(bodies, (height, width))
        depth = _FAR * _NEAR / (_FAR - (_FAR - _NEAR) * np.reshape(buffer, (height, width)))
        return Frame(color, np.where(bodies < 0, 0, depth).astype(np.float32), calibration), bodies

    def _links(self, body: int) -> range:
        return range(-1, self.bullet.getNumJoints(body))


class UnseenWorld(World):
    """Its bodies collide but cannot be rendered, which makes them quicker to add."""

    def add(self, parts: list[BodyPart], mass: float, position: ArrayLike = (0, 0, 0)) -> int:
        hulls = []
        for part in parts:
            hull = ConvexHull(part.mesh.vertices, qhull_options="QJ")
            corners = hull.points[hull.vertices]
            hulls.append(_Hull(corners, hull.volume, corners.mean(axis=0)))
        return self._assemble(hulls, [-1] * len(parts), mass, position)

    def pose(self, body: int) -> Array:
        """Give the pose of the frame that the body's parts were made in."""
        turn = Rotation.from_quat(self.quaternion(body)).as_matrix()
        centre = self.bullet.getDynamicsInfo(body, -1)[3]
        return transform(turn, self.position(body) - turn @ centre)

    def set_pose(self, body: int, pose: Array) -> None:
        """Put a body at rest, so that `pose` gives this matrix."""
        centre = np.array(self.bullet.getDynamicsInfo(body, -1)[3])
        self.place(body, apply(pose, centre), Rotation.from_matrix(pose[:3, :3]).as_quat())
