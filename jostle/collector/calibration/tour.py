"""Show the board to a camera whose place is not known yet."""

from collections.abc import Iterable, Iterator
from itertools import product

import numpy as np
from scipy.spatial.transform import Rotation

from jostle.collector.calibration.depth_scale import depth_at
from jostle.core.arrays import Array
from jostle.core.box import Box
from jostle.core.errors import Collision, InputError, MotionError
from jostle.core.frame import Frame
from jostle.core.progress import Progress
from jostle.core.transforms import apply, axes_about, transform
from jostle.robot.devices import Devices, Trajectory
from jostle.robot.hand import Spheres
from jostle.robot.heightmap import ClearTable, around_camera
from jostle.robot.motion import Move, plan, to_park
from jostle.robot.settings import RobotSettings
from jostle.vision import markers
from jostle.vision.hand_eye import HandEye, Sighting, fit

_MIDDLE = np.array([0, 0, 0.08])
"""The board's middle is here in the grasp frame, if the card is held as its print says."""
_CARD_GRID = np.array(list(product(np.linspace(-0.07, 0.07, 5), [0], np.linspace(0.02, 0.14, 4))))
_CARD = Spheres(_CARD_GRID, np.full(len(_CARD_GRID), 0.045), np.zeros(len(_CARD_GRID), bool))
"""These spheres enclose the card with 2 cm to spare, for one that is held askew."""
_OPENING = 0.01
_SPEED = 0.12
_OVER_TABLE = 0.03
_HEIGHTS = 0.13, 0.33
_FIRST_SIGHTINGS = 5
_CANDIDATES = 1500


class Tour:
    """A tour takes the table to be clear, and stays out of the keep-out boxes."""

    def __init__(self, devices: Devices, robot: RobotSettings, area: Box) -> None:
        self._devices, self._area, self._rng = devices, area, np.random.default_rng(0)
        self._robot = robot.model_copy(update={"free_speed": min(robot.free_speed, _SPEED)})
        self._around = ClearTable(robot.keep_out)
        self._visited: list[Array] = []
        self.sightings: list[Sighting] = []
        self.depths: list[Array] = []
        """The camera measured these depths at the corners of each sighting."""

    def run(self, count: int, progress: Progress) -> None:
        """Find a pose in which the board is seen; vary it, to place the camera roughly; and then
        spread `count` poses over the camera's view."""

        def visit(poses: Iterable[Array], wanted: int, tries: int) -> None:
            for pose in poses:
                if len(self.sightings) >= wanted or not tries:
                    return
                progress("showing the board", len(self.sightings) / (_FIRST_SIGHTINGS + count))
                tries -= self._show(pose)

        visit(self._searching(), 1, 32)
        if self.sightings:
            visit(self._near(self.sightings[0].T_world_grasp), _FIRST_SIGHTINGS, 20)
        if len(self.sightings) < _FIRST_SIGHTINGS:
            raise InputError(
                f"the camera saw the board in {len(self.sightings)} of {len(self._visited)} poses: "
                "it must be lit, flat, and within a metre of a camera that faces the workspace"
            )
        rough = fit(self.sightings, self._frame.calibration)
        camera = around_camera(rough.T_world_camera[:3, 3], doubt=0.04)
        self._around = ClearTable((*self._robot.keep_out, camera))
        visit(self._spread(rough), _FIRST_SIGHTINGS + count, 2 * count)

    def park(self) -> None:
        """Go to the park, by the way that the arm came if there is no shorter."""
        park = to_park(self._robot)
        while not self._go(transform(park.rotation, park.position)):
            if not self._visited:
                raise MotionError(
                    f"{self._last_refusal}: guide the arm to 40 cm above the workspace, with the "
                    "fingers down and the elbow up, and start again"
                )
            self._go(self._visited.pop())

    def _show(self, T_world_grasp: Array) -> bool:
        """Show the board in this pose. Return False if the arm may not go there."""
        if not self._go(T_world_grasp):
            return False
        self._visited.append(T_world_grasp)
        self._frame: Frame = self._devices.camera.capture().checked()
        if found := markers.find_board(self._frame.color):
            reached = self._robot.body.pose(self._devices.arm.joints())
            self.sightings.append(Sighting(reached, *found))
            self.depths.append(depth_at(self._frame, found[1]))
        return True

    def _go(self, T_world_grasp: Array) -> bool:
        rotation, position = T_world_grasp[:3, :3], T_world_grasp[:3, 3]
        move = Move(position, rotation, _OPENING, load=_CARD, by_joints=True)
        try:
            way = plan(self._devices.arm.joints(), move, self._around, self._robot)
            self._check_card(way)
        except MotionError as error:
            self._last_refusal = error
            return False
        if not self._devices.arm.follow(way):
            raise Collision("the arm met something, and stopped: is the table clear?")
        return True

    def _check_card(self, way: Trajectory) -> None:
        body, joints = self._robot.body, way.joints[::4]
        card = _CARD.moved(body.pose(joints))
        lowest = card.bottoms.min(axis=1)
        if lowest.min() < min(lowest[0], _OVER_TABLE) or body.meets(joints, card):
            raise MotionError("the card would meet the table or the arm")

    def _searching(self) -> Iterator[Array]:
        """Yield poses that show both faces of the card to each side in turn, the far side first."""
        middle = np.append(self._area.centre[:2], 0.2)
        for rise, turn, face in product((45, 70), (0, 90, -90, 180, 45, -45, 135, -135), (1, -1)):
            facing = Rotation.from_euler("yz", (-rise, turn), degrees=True).apply((1, 0, 0))
            spins = Rotation.from_rotvec(np.radians(np.arange(0, 360, 15))[:, None] * (0, 0, 1))
            rotations = axes_about(face * facing) @ spins.as_matrix()[..., [1, 2, 0]]
            poses = self._reachable(transform(rotations, middle - rotations @ _MIDDLE))
            yield from sorted(poses, key=lambda pose: pose[2, 2])[:1]

    def _near(self, T_world_grasp: Array) -> Iterator[Array]:
        turns = self._rng.normal(size=(60, 3))
        turns *= np.radians(18) / np.linalg.norm(turns, axis=1, keepdims=True)
        rotations = Rotation.from_rotvec(turns).as_matrix() @ T_world_grasp[:3, :3]
        middles = apply(T_world_grasp, _MIDDLE) + self._rng.uniform(-0.04, 0.04, turns.shape)
        return _unlike(self._reachable(transform(rotations, middles - rotations @ _MIDDLE)))

    def _spread(self, rough: HandEye) -> Iterator[Array]:
        """Yield poses with the whole board in view, slanted to the camera by under 45 degrees."""
        low, high = (*self._area.low[:2], _HEIGHTS[0]), (*self._area.high[:2], _HEIGHTS[1])
        middles = self._rng.uniform(low, high, (4 * _CANDIDATES, 3))
        away = middles - rough.T_world_camera[:3, 3]
        away /= np.linalg.norm(away, axis=1, keepdims=True)
        rotations = Rotation.random(len(middles), rng=self._rng).as_matrix()
        normals = away + self._rng.uniform(-0.45, 0.45, away.shape)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        across = np.cross(normals, rotations[:, 0])
        across /= np.linalg.norm(across, axis=1, keepdims=True)
        rotations = np.stack([across, np.cross(normals, across), normals], axis=-1)
        boards = transform(rotations, middles)
        corners = (np.linalg.inv(rough.T_world_camera) @ boards)[:, :3] @ markers.OUTLINE.T
        shares = self._frame.calibration.project(corners.mT) / self._frame.depth.shape[::-1]
        seen = (np.abs(shares - 0.5) < 0.48).all(axis=(1, 2)) & (corners[:, 2] > 0.25).all(axis=1)
        poses = boards[seen] @ np.linalg.inv(rough.T_grasp_board)
        return _unlike(self._reachable(poses[poses[:, 2, 2] < 0.1][:_CANDIDATES]))

    def _reachable(self, poses: Array) -> Array:
        if not len(poses):
            return poses
        return poses[self._robot.body.reaches(poses[:, :3, 3], poses[:, :3, :3])]


def _unlike(poses: Array) -> Iterator[Array]:
    """Yield the poses, each the farthest in place and turn from those before it."""
    traits = (poses[:, :3] * (0.1, 0.1, 0.1, 1)).reshape(-1, 12)
    gaps = np.full(len(poses), np.inf)
    for _ in poses:
        yield poses[best := int(np.argmax(gaps))]
        gaps = np.minimum(gaps, np.linalg.norm(traits - traits[best], axis=1))
