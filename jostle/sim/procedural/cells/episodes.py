"""One scene, shoved several times, as one sensor sees it: what the labeller's models learn from."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator, default_rng
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.frame import Calibration, Frame, LabeledFrame
from jostle.core.transforms import transform
from jostle.sim.procedural.cells import arms, room
from jostle.sim.procedural.cells.arrangements import Arrangement, heap, pile, spread
from jostle.sim.procedural.cells.finishes import Finishes
from jostle.sim.procedural.cells.fixtures import Fixtures
from jostle.sim.procedural.cells.scene import draw_camera, finished, on_a_table, piled_goods
from jostle.sim.procedural.cells.shoves import shoved
from jostle.sim.raytracing.render import Renderer
from jostle.sim.raytracing.tracer import Tracer
from jostle.sim.sensors import sensed

_ROOM_M = 0.05
"""The things have at least this much room on every side."""
_UNZOOMED_PX = 416


@dataclass(frozen=True, eq=False)
class ShovedEpisode:
    frames: tuple[Frame, ...]
    """The frames do not give the camera's pose."""
    ids: Array
    """The true ids are (T, H, W) uint8."""
    poses: Array
    """`[t, i]` is the 4x4 pose of object `i` in the camera's frame. Object 0 is the room."""

    def views(self) -> list[LabeledFrame]:
        """Give the frames with their ids and the camera's pose."""
        poses = np.linalg.inv(self.poses[:, 0])
        return [
            LabeledFrame.sure(
                replace(frame, calibration=replace(frame.calibration, T_world_camera=pose)), ids
            )
            for frame, ids, pose in zip(self.frames, self.ids, poses, strict=True)
        ]


def shoved_episode(rng: Generator, count: int, shape: tuple[int, int]) -> ShovedEpisode:
    """Render a new episode. A third are filmed, with a robot's arm or a hand at work in view."""
    things, contained, filmed = _things(rng), rng.random() < 0.25, rng.random() < 0.33
    layout, fixtures = on_a_table(things, contained, _ROOM_M), Fixtures(rng, Finishes(rng))
    outer, lowest = layout.build(fixtures)
    walls = things.bounds[:, :2] + _ROOM_M * np.array([[-1], [1]]) if contained else None
    moments = shoved(things, walls, filmed, count, rng)
    solids, materials = finished(things, fixtures.finishes, dark=rng.random() < 0.12)
    tracer = Tracer(fixtures.solids + solids)
    first = draw_camera(layout, max(lowest, 25), tracer, shape, rng)
    # A small frame would otherwise lose sight of what is pushed.
    zoom = shape[1] / _UNZOOMED_PX * rng.uniform(0.65, 1)
    first = replace(first, fx=zoom * first.fx, fy=zoom * first.fy)
    lighting = room.lighting(fixtures, np.asarray(first.T_world_camera)[:3, 3])
    draw_arm = arms.robot_arm if rng.random() < 0.65 else arms.human_arm
    arm_seed, look_seed = rng.integers(2**32, size=2)
    flicker, arm_materials = rng.choice((0, 0.03, 0.12)), None
    frames, ids, poses = [], [], []
    for moment, camera in zip(moments, _camera_path(first, count, rng), strict=True):
        arm = Fixtures(default_rng(arm_seed), fixtures.finishes)
        if filmed:
            draw_arm(arm, outer, moment.tip)
        arm_materials = arm_materials or arm.materials
        moved = [replace(each, T_world_part=moment.poses[each.label - 1]) for each in solids]
        tracer, look = Tracer(fixtures.solids + moved + arm.solids), default_rng(look_seed)
        renderer = Renderer(tracer, fixtures.materials + materials + arm_materials, lighting)
        rendering = renderer.render(camera, shape, default_rng(look_seed))
        gain = np.exp(flicker * (rng.normal() + 0.3 * rng.normal(size=3)))
        frame = sensed(rendering, replace(camera, T_world_camera=None), look, rng)
        color = (frame.color * gain.astype(np.float32)).clip(0, 255).astype(np.uint8)
        frames.append(replace(frame, color=color))
        ids.append(rendering.ids.astype(np.uint8))
        poses.append(camera.T_camera_world @ np.array([np.eye(4), *moment.poses]))
    return ShovedEpisode(tuple(frames), np.array(ids), np.array(poses))


def _things(rng: Generator) -> Arrangement:
    while True:
        make, area, kind = piled_goods(rng), rng.uniform(0.2, 0.4, 2), rng.random()
        if kind < 0.4:
            things = pile(rng, make)
        elif kind < 0.8:
            things = (heap if kind < 0.7 else spread)(rng, make, area, int(rng.integers(3, 11)))
        else:
            things = spread(rng, make, area, int(rng.integers(1, 4)))
        if things.placed:
            return things


def _camera_path(first: Calibration, count: int, rng: Generator) -> list[Calibration]:
    """Most cameras stay. Some drift, as in a hand or on a wrist, and some are knocked once."""
    sizes = np.zeros(count)
    if (kind := rng.random()) < 0.12:
        sizes[1:] = rng.uniform(0.003, 0.04)
    elif kind < 0.17:
        sizes[rng.integers(1, count)] = rng.uniform(0.01, 0.12)
    path, pose = [], np.asarray(first.T_world_camera)
    for size in sizes:
        turn = Rotation.from_rotvec(rng.normal(0, size, 3)).as_matrix()
        pose = pose @ transform(turn, rng.normal(0, size / 2, 3))
        path.append(replace(first, T_world_camera=pose))
    return path
