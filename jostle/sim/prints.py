"""What a lab adds for a calibration, in the simulated cell: the board and the tag."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.core.arrays import Array
from jostle.core.transforms import transform
from jostle.robot.adjusted_camera import AdjustedCamera
from jostle.robot.body import Body
from jostle.robot.devices import Camera
from jostle.sim import meshes, textures
from jostle.sim.cell import SimCell
from jostle.sim.world import World
from jostle.vision import markers

_THICKNESS = 0.0004


def without_pose(camera: Camera) -> Camera:
    """Wrap a simulated camera so that, like a real one, it does not tell its pose."""
    return AdjustedCamera(camera, lambda frame: replace(frame.calibration, T_world_camera=None))


def hold_board(cell: SimCell, body: Body, rng: np.random.Generator) -> None:
    """Put the card in the fingers as a person would: either way round, askew, and printed small."""
    card = _add_sheet(cell.world, markers.board_image(), rng.uniform(0.96, 1))
    turn = Rotation.from_rotvec(rng.uniform(-0.06, 0.06, 3))
    turn *= Rotation.from_euler("xz", (90, rng.choice((0, 180))), degrees=True)
    T_grasp_board = transform(turn.as_matrix(), rng.uniform((-0.01, 0, 0.075), (0.01, 0, 0.09)))
    cell.camera.before_capture = lambda: _put(
        cell.world, card, body.pose(cell.arm.joints()) @ T_grasp_board
    )


def lay_tag(cell: SimCell, centre: tuple[float, float], yaw: float, scale: float = 1.0) -> None:
    turn = Rotation.from_euler("xz", (np.pi, yaw - np.pi / 2)).as_matrix()
    tag = _add_sheet(cell.world, markers.tag_image(), scale)
    _put(cell.world, tag, transform(turn, (*centre, _THICKNESS)))


def _add_sheet(world: World, image: Array, scale: float) -> int:
    """Add a printed sheet. Ink and paper are short of black and white, and the back is blank."""
    size = np.append(scale * np.array(image.shape[::-1]) / markers.PX_A_MM / 1000, _THICKNESS)
    ink = np.dstack([(30 + 0.75 * image[::-1]).astype(np.uint8)] * 3)
    back = meshes.moved(meshes.box(size), (0, 0, 2 * _THICKNESS))
    with tempfile.TemporaryDirectory() as scratch:
        front = replace(meshes.box(size), texture=textures.save(ink, Path(scratch)))
        sheet = world.add([front, back], 0)
    for link in (-1, 0):
        world.bullet.setCollisionFilterGroupMask(sheet, link, 0, 0)
    return sheet


def _put(world: World, sheet: int, T_world_sheet: Array) -> None:
    world.place(sheet, T_world_sheet[:3, 3], Rotation.from_matrix(T_world_sheet[:3, :3]).as_quat())
