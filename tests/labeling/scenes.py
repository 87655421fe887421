"""One short rendered episode for each case that is hard to label. Each function gives a `Scene`."""

from dataclasses import replace

import numpy as np

from jostle.core.actions import Grasp
from jostle.core.segmenter import Segmentation
from jostle.core.transforms import look_at
from jostle.sim.meshes import box, cylinder, moved, rounded, vessel
from jostle.vision.masks import renumbered
from jostle.vision.points import world_points
from tests.labeling import staging
from tests.labeling.staging import LAMINATE, MAT, ROBOT, Stage, limb, plain, recolored

CARTON, CAN = box((0.06, 0.1, 0.04)), cylinder(0.028, 0.075)
LEMON = plain(rounded((0.078, 0.056, 0.054)), 0.95, 0.85, 0.15)
BLOCK = plain(box((0.05, 0.05, 0.045)), 0.15, 0.35, 0.8)
CUP = plain(vessel(0.028, 0.038, 0.07), 0.8, 0.2, 0.15)


class Scripted:
    """A segmenter that gives set answers."""

    def __init__(self, frames, labels):
        self.answers = {
            frame.color.tobytes(): ids for frame, ids in zip(frames, labels, strict=True)
        }

    def segment(self, frame):
        labels = renumbered(self.answers[frame.color.tobytes()])
        return Segmentation(labels, np.ones(labels.max()))


def swap():
    """Two identical cans pass round each other, so that the last frame looks like the first."""
    with Stage(1) as stage:
        can = stage.printed(CAN, 49)
        left, right = stage.put(can, 0.5, -0.055), stage.put(can, 0.5, 0.055)
        stage.shoot()
        for index, x, y in ((left, 1, 1), (right, -1, -1), (left, -1, 1), (right, 1, -1)):
            stage.push(index, (0.055 * x, 0.055 * y))
            stage.shoot()
        return stage.scene()


def topple():
    """A tall carton (1) is pushed high up and falls on its side. Then it is pushed again."""
    with Stage(2, LAMINATE) as stage:
        carton = stage.put(stage.printed(box((0.07, 0.04, 0.13)), 51), 0.5, -0.06)
        stage.put(LEMON, 0.42, -0.18, (0, 0, 0.6))
        stage.shoot()
        stage.record_push((0.5, -0.11), (0.5, -0.05), height=0.09)
        stage.move(carton, (0, 0.085), (-np.pi / 2, 0, 0))
        stage.shoot()
        stage.push(carton, (0.05, 0.01), 0.2)
        stage.shoot()
        return stage.scene()


def roll():
    """A lying can (1) rolls on beyond the end of each push, and shows another side."""
    with Stage(3, MAT) as stage:
        can = stage.put(stage.printed(cylinder(0.03, 0.1), 4), 0.52, -0.13, (0, np.pi / 2, 0))
        stage.put(CUP, 0.39, 0.08)
        stage.shoot()
        for y, distance in ((-0.13, 0.1), (-0.03, 0.12)):
            stage.record_push((0.52, y - 0.06), (0.52, y + 0.01), height=0.025)
            stage.move(can, (0, distance), (-distance / 0.03, 0, 0))
            stage.shoot()
        return stage.scene()


def hide():
    """A small block (1) passes behind a tall carton (2), and is out of sight in frames 1 and 2."""
    with Stage(4) as stage:
        block = stage.put(plain(box((0.04, 0.04, 0.035)), 0.15, 0.35, 0.8), 0.45, -0.08)
        stage.put(stage.printed(box((0.05, 0.085, 0.19)), 40), 0.55, 0)
        cup = stage.put(CUP, 0.52, -0.2)
        stage.shoot()
        for index, shift in ((block, (0, 0.08)), (cup, (0.05, 0.02)), (block, (0, 0.08))):
            stage.push(index, shift)
            stage.shoot()
        return stage.scene()


def leave():
    """A can (1) is pushed over the table's edge. A carton (2) is then pushed towards its place."""
    with Stage(5, right_edge=0.27) as stage:
        can = stage.put(stage.printed(CAN, 7), 0.5, 0.225)
        carton = stage.put(stage.printed(CARTON, 51), 0.47, 0.08, (0, 0, 1.2))
        stage.shoot()
        stage.push(can, (0, 0.07))
        stage.take_away(can)
        stage.shoot()
        stage.push(carton, (0.02, 0.075), 0.15)
        stage.shoot()
        return stage.scene()


def uncover():
    """A grasp takes away a carton (1) that lay on a tin (2) and hid it. The tin is then pushed."""
    with Stage(6, LAMINATE) as stage:
        carton = stage.put(stage.printed(box((0.095, 0.068, 0.03)), 4), 0.5, 0, on=0.022)
        tin = stage.put(stage.printed(cylinder(0.029, 0.022), 49), 0.495, 0)
        stage.put(BLOCK, 0.45, -0.15, (0, 0, 0.4))
        stage.shoot()
        stage.record(Grasp, position=(0.5, 0, 0.037), success=True, yaw=np.pi / 2, width=0.068)
        stage.take_away(carton)
        stage.shoot()
        stage.push(tin, (0.02, 0.055), 0.3)
        stage.shoot()
        return stage.scene()


def missed_push():
    """The fingers pass between a carton (1) and a cup (2). The next push moves the carton."""
    with Stage(7, MAT) as stage:
        carton = stage.put(stage.printed(CARTON, 40), 0.5, -0.07)
        stage.put(CUP, 0.5, 0.06)
        stage.shoot()
        stage.record_push((0.45, 0), (0.55, 0))
        stage.shoot()
        stage.push(carton, (0.05, -0.02), -0.2)
        stage.shoot()
        return stage.scene()


def never_part(seen_as_one=False):
    """A carton (1) and a block (2) touch and never move. A lemon (3) is pushed."""
    with Stage(8) as stage:
        stage.put(stage.printed(CARTON, 51), 0.48, -0.08)
        stage.put(BLOCK, 0.49, -0.005)
        lemon = stage.put(LEMON, 0.52, 0.13)
        stage.shoot()
        stage.push(lemon, (-0.04, 0.04), 0.3)
        stage.shoot()
        scene = stage.scene()
    return replace(scene, mistaken=_merged(scene.truth) if seen_as_one else scene.truth)


def arm():
    """The Panda is still over the table in frame 1, and parked in the others."""
    with Stage(9) as stage:
        for index in _two_pushes(stage):
            stage.arm_to((0.5, -0.09, 0.09) if index == 1 else ROBOT.park)
            stage.shoot()
        return stage.scene()


def shadow():
    """From outside the view, the arm shades the table and part of an object in frame 1."""
    with Stage(10, LAMINATE) as stage:
        shadows = []
        for index in _two_pushes(stage):
            stage.arm_to(ROBOT.park if index == 1 else (0.0, 0.5, 0.3))
            frame, ids = stage.view()
            shade = stage.arm_shadow(frame) * (ids <= 2)
            stage.shoot(recolored(frame, frame.color * (1 - 0.4 * shade[..., None])), ids)
            shadows.append((shade > 0.5) & (ids == 0))
        return replace(stage.scene(), intruder=np.stack(shadows))


def hand():
    """In frame 1 a hand reaches in from the right, above the table and over part of an object."""
    with Stage(11, MAT) as stage:
        for index in _two_pushes(stage):
            stage.shoot(*stage.view(passing=staging.hand(0.6, 0.185, 0.13) if index == 1 else None))
        return stage.scene()


def spares():
    """A cup (3) and a block (4) wait on the table, outside the workspace."""
    with Stage(12) as stage:
        for index in _two_pushes(stage):
            if index == 0:
                stage.put(CUP, 0.42, 0.35)
                stage.put(BLOCK, 0.36, -0.36, (0, 0, 0.5))
            stage.shoot()
        return stage.scene()


def exposure():
    """Frame 1 is much darker than frame 0, and frame 2 brighter and warmer."""
    with Stage(13, LAMINATE) as stage:
        for index in _two_pushes(stage):
            frame, ids = stage.view()
            gain = (1.0, 0.55, (1.35, 1.3, 1.2))[index]
            stage.shoot(recolored(frame, frame.color * np.array(gain)), ids)
        return stage.scene()


def knock():
    """Before frame 2 the camera moves 3 cm and turns about 4 degrees. No calibration says so."""
    with Stage(14) as stage:
        stage.put(BLOCK, 0.38, 0.0, (0, 0, 0.3))
        for index in _two_pushes(stage):
            if index == 2:
                pose = look_at((0.885, 0.025, 0.67), (0.48, -0.005, 0))
                stage.camera = replace(stage.camera, T_world_camera=pose)
            stage.shoot()
        stage.push(1, (-0.03, 0.05), 0.2)
        stage.shoot()
        return stage.scene()


def flat():
    """A printed card (1), 1.5 mm thick, is slid twice. A can (2) stands by."""
    with Stage(15) as stage:
        card = stage.put(stage.printed(box((0.06, 0.09, 0.0015)), 26), 0.5, -0.1, (0, 0, 0.3))
        for _ in _pushed_beside_a_can(stage, card):
            stage.shoot()
        return stage.scene()


def glass():
    """A tumbler (1) that gives no depth is pushed twice. A can (2) stands by."""
    with Stage(16) as stage:
        tumbler = stage.put(vessel(0.028, 0.036, 0.09), 0.5, -0.1)
        for _ in _pushed_beside_a_can(stage, tumbler):
            frame, ids = stage.view()
            behind, _ = stage.view(without=tumbler)
            stage.shoot(staging.as_glass(frame, behind, ids == tumbler), ids)
        return stage.scene()


def black():
    """A black case (1) that gives no depth is pushed twice. A can (2) stands by."""
    with Stage(17, LAMINATE) as stage:
        case = stage.put(plain(rounded((0.06, 0.11, 0.04), 4), 0.06, 0.06, 0.07), 0.5, -0.1)
        for _ in _pushed_beside_a_can(stage, case):
            frame, ids = stage.view()
            stage.shoot(staging.without_depth(frame, ids == case), ids)
        return stage.scene()


def bend():
    """A hose (1) is pushed twice at its middle, and its ends trail further each time."""
    with Stage(18, LAMINATE) as stage:
        hose = None
        for x, joint_angle in ((0.44, 0.04), (0.49, 0.22), (0.54, 0.38)):
            angles = joint_angle * np.arange(0.5, 4)
            half = 0.028 * np.column_stack([-np.sin(angles), np.cos(angles), 0 * angles]).cumsum(0)
            parts = limb([*(half * (1, -1, 1))[::-1], (0, 0, 0), *half], 0.013, (0.1, 0.55, 0.25))
            if hose:
                stage.record_push((x - 0.093, -0.04), (x - 0.023, -0.04))
            hose = stage.put(parts, x, -0.04, instead_of=hose)
            if x == 0.44:
                stage.put(stage.printed(CAN, 7), 0.5, 0.17)
            stage.shoot()
        return stage.scene()


def empty():
    with Stage(19) as stage:
        stage.shoot()
        stage.shoot()
        return stage.scene()


def always_merged():
    """Two cartons (1, 2) slide along each other, touching all the time. They are seen as one."""
    with Stage(20, MAT) as stage:
        far = stage.put(stage.printed(box((0.05, 0.13, 0.04)), 51), 0.47, -0.05)
        near = stage.put(stage.printed(box((0.06, 0.12, 0.035)), 4), 0.525, -0.04)
        stage.put(CUP, 0.42, 0.18)
        stage.shoot()
        for index, distance in ((near, 0.05), (far, 0.08)):
            stage.push(index, (0, distance))
            stage.shoot()
        scene = stage.scene()
    return replace(scene, mistaken=_merged(scene.truth))


def always_cut():
    """A mallet (1) is pushed twice. Its head and handle are seen as two. A can (2) stands by."""
    with Stage(21) as stage:
        head = stage.put(plain(box((0.085, 0.04, 0.04)), 0.25, 0.27, 0.3), 0.5, -0.06)
        rod = moved(cylinder(0.013, 0.12), (0, -0.08, 0), (np.pi / 2, 0, 0))
        handle = stage.put(plain(rod, 0.85, 0.2, 0.1), 0.5, -0.06)
        stage.put(stage.printed(CAN, 49), 0.45, 0.14)
        stage.shoot()
        for shift, yaw in (((0.05, 0.01), -0.25), ((-0.06, 0.03), 0.35)):
            stage.push(head, shift, yaw)
            stage.move(handle, shift, (0, 0, yaw))
            stage.shoot()
        scene = stage.scene()
    return replace(scene, truth=_merged(scene.truth), mistaken=scene.truth)


def _two_pushes(stage):
    """Put down a carton and a lemon and push each once. Yields 0, 1, 2 when a frame is due."""
    carton = stage.put(stage.printed(CARTON, 51), 0.48, -0.11, (0, 0, 0.4))
    lemon = stage.put(LEMON, 0.52, 0.07, (0, 0, -0.5))
    yield 0
    stage.push(carton, (0.03, 0.05), 0.25)
    yield 1
    stage.push(lemon, (-0.04, 0.045), -0.3)
    yield 2


def _pushed_beside_a_can(stage, index):
    """Put down a can and push the other object twice. Yields when a frame is due."""
    stage.put(stage.printed(CAN, 7), 0.46, 0.14)
    yield
    for shift, yaw in (((0.02, 0.055), 0.2), ((-0.05, 0.03), -0.3)):
        stage.push(index, shift, yaw)
        yield


def _merged(ids):
    """Objects 1 and 2 as one, and 3 as the second."""
    return np.array([0, 1, 1, 2], np.uint16)[ids]


def unstack():
    """A carton (2) stands on a block (1), seen as one with it, and falls when that is pushed."""
    with Stage(21) as stage:
        block = stage.put(plain(box((0.08, 0.08, 0.03)), 0.15, 0.35, 0.8), 0.5, 0)
        carton = stage.put(plain(box((0.05, 0.03, 0.09)), 0.85, 0.2, 0.1), 0.49, 0.01, on=0.03)
        stage.shoot()
        stage.push(block, (0.01, -0.04), 0.2)
        stage.move(carton, (0, 0.075), (-np.pi / 2, 0, 0))
        stage.shoot()
        stage.push(carton, (0.04, 0.02), 0.2)
        stage.shoot()
        scene = stage.scene()
    return replace(scene, mistaken=np.stack([_merged(scene.truth)[0], *scene.truth[1:]]))


def put_down():
    """A carton (1) is pushed. In the same step somebody stands a block (2) against it."""
    with Stage(26) as stage:
        carton = stage.put(stage.printed(box((0.05, 0.16, 0.1)), 51), 0.52, 0)
        stage.shoot()
        stage.move(carton, (-0.06, 0.01), (0, 0, 0.15))
        stage.put(plain(box((0.05, 0.06, 0.08)), 0.15, 0.35, 0.8), 0.515, 0.01, (0, 0, 0.3))
        stage.shoot()
        scene = stage.scene()
    return replace(scene, mistaken=scene.truth)


def put_down_unfollowed():
    """As `put_down`, but the carton (1) topples, so that no motion of its own tells them apart."""
    with Stage(27) as stage:
        carton = stage.put(stage.printed(box((0.05, 0.16, 0.1)), 51), 0.52, 0)
        stage.shoot()
        stage.shoot()
        stage.move(carton, (-0.08, 0.01), (0, -np.pi / 2, 0))
        stage.put(plain(box((0.05, 0.08, 0.08)), 0.15, 0.35, 0.8), 0.52, 0.01)
        stage.shoot()
        scene = stage.scene()
    return replace(scene, mistaken=scene.truth)


def dish():
    """A dish (1) whose floor is too low for depth never moves, and only its wall is detected."""
    with Stage(22) as stage:
        stage.put(plain(vessel(0.05, 0.07, 0.03), 0.7, 0.1, 0.1), 0.5, -0.1)
        lemon = stage.put(LEMON, 0.5, 0.1)
        for _ in range(2):
            frame, ids = stage.view()
            floor = (ids == 1) & (world_points(frame)[..., 2] < 0.012)
            table, _ = stage.view(without=1)
            stage.shoot(replace(frame, depth=np.where(floor, table.depth, frame.depth)), ids)
            stage.move(lemon, (0.04, 0.02))
        scene = stage.scene()
    return replace(scene, mistaken=scene.truth * ~floor)


def dropout():
    """In the second frame the sensor loses a disc of the table, right beside a block (1)."""
    with Stage(23) as stage:
        stage.put(BLOCK, 0.5, 0)
        stage.shoot()
        frame, ids = stage.view()
        rows, columns = np.nonzero(ids)
        down, across = np.indices(ids.shape)
        disc = np.hypot(down - rows.mean(), across - columns.max() - 16) < 18
        stage.shoot(staging.without_depth(frame, disc & (ids == 0)), ids)
        stage.shoot()
        scene = stage.scene()
    return replace(scene, mistaken=scene.truth)


def pan():
    """Nothing is pushed, but the camera turns sideways, which changes no depth. A carton (1) and a
    block (2) touch, and a lemon (3) is just outside the workspace."""
    with Stage(24) as stage:
        stage.put(stage.printed(CARTON, 51), 0.48, -0.08)
        stage.put(BLOCK, 0.49, -0.005)
        stage.put(LEMON, 0.5, 0.32)
        stage.shoot()
        pose = look_at((0.87, 0, 0.68), (0.5, 0.05, 0))
        stage.camera = replace(stage.camera, T_world_camera=pose)
        stage.shoot()
        scene = stage.scene()
    return replace(scene, mistaken=scene.truth)


def blinded(covered):
    """In the middle frame a sheet covers the view, or the left half has no depth."""
    with Stage(25) as stage:
        for index in _two_pushes(stage):
            sheet = [plain(moved(box((1, 1.2, 0.002)), (0.55, 0, 0.25)), 0.9, 0.9, 0.9)]
            frame, ids = stage.view(passing=sheet if covered and index == 1 else None)
            half = (np.indices(ids.shape)[1] < 330) & (not covered and index == 1)
            stage.shoot(staging.without_depth(frame, half), ids)
        return stage.scene()
