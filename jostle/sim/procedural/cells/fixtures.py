"""The parts of a scene that are no objects, and the simple solids that they are built of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.sim import meshes
from jostle.sim.procedural.cells.finishes import Finishes
from jostle.sim.raytracing.tracer import Material, Solid
from jostle.sim.textures import random_color
from jostle.sim.world import BodyPart


@cache
def _unit_solids() -> dict[str, BodyPart]:
    return {
        "box": meshes.box((1, 1, 1)),
        "cylinder": meshes.cylinder(0.5, 1),
        "ball": meshes.rounded((1, 1, 1), 2.0),
        "pillow": meshes.rounded((1, 1, 1), 4.0),
    }


@dataclass(frozen=True)
class Fixtures:
    """Fixtures collect the background's solids, each with its material."""

    rng: Generator
    finishes: Finishes
    solids: list[Solid] = field(default_factory=list)
    materials: list[Material] = field(default_factory=list)

    def add(self, part: BodyPart, material: Material, pose: Array | None = None) -> None:
        self.solids.append(Solid(part, np.eye(4) if pose is None else pose))
        self.materials.append(material)

    def block(
        self,
        size: ArrayLike,
        centre: ArrayLike,
        material: Material,
        yaw: float = 0.0,
        shape: str = "box",
    ) -> None:
        turn = Rotation.from_rotvec((0, 0, yaw)).as_matrix()
        self.add(_unit_solids()[shape], material, transform(turn * np.asarray(size), centre))

    def bar(
        self,
        start: Array,
        end: Array,
        girth: ArrayLike,
        material: Material,
        shape: str = "cylinder",
    ) -> None:
        """Add a solid from one point to another, with one girth or two across it."""
        along = end - start
        side = np.cross(along, (0.01, 0.02, 1))
        across = np.column_stack([side, np.cross(along, side)])
        across *= np.asarray(girth) / np.linalg.norm(across, axis=0)
        pose = transform(np.column_stack([across, along]), (start + end) / 2)
        self.add(_unit_solids()[shape], material, pose)

    def paint(self, color: Array | tuple[float, ...] | None = None) -> Material:
        """Draw a plain material, of this colour or any."""
        color = random_color(self.rng) if color is None else color
        return self.finishes.plastic(self.finishes.mottled(color, 0.04))

    def grey(self) -> Material:
        """Draw black, white or a grey between."""
        return self.paint(self.rng.uniform(0.05, 1) * self.rng.normal(1, 0.02, 3))

    def any_of(self, *makers: Callable[[], Material]) -> Material:
        return makers[self.rng.integers(len(makers))]()
