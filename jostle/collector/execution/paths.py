"""The moves of each action, worked out from one scene. Nothing here moves the arm."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.collector.pushing.candidates import PushPlan
from jostle.core.arrays import Array
from jostle.grasping.candidates import GraspPlan
from jostle.robot.hand import WIDEST_OPENING, Spheres
from jostle.robot.motion import Move, from_above, to_park
from jostle.robot.scene import Scene

_ABOVE_PILE = 0.04
_SLOW_APPROACH = 0.02
_NEAR_FINGERS = 0.035
_BACK_OFF = 0.01
_HALF_HAND = 0.11
_LONGEST_GUESS = 0.25
"""What touches an object may be a part of it, and is allowed for up to this many metres away."""
_BASE_RADIUS = 0.16
_LONGEST_FALL = 0.04
_RELEASE_GAP = 0.008


@dataclass(frozen=True, eq=False)
class Transfer:
    lift: list[Move]
    """These moves lift the object slowly out of the pile."""
    across: list[Move]
    lower: list[Move]
    """These moves lower it slowly until it rests. Over the bin there are none."""
    back: list[Move]
    """These moves leave with the fingers open. The last is to the park."""

    @property
    def moves(self) -> list[Move]:
        return [*self.lift, *self.across, *self.lower, *self.back]


@dataclass(frozen=True)
class Paths:
    scene: Scene

    def push(self, push: PushPlan) -> list[Move]:
        approach = self.approach(from_above(push.start, push.yaw, 0.0))
        stroke = push.end - push.start
        # Backing off keeps the fingers from dragging the object up with them.
        back = push.end - _BACK_OFF * stroke / np.linalg.norm(stroke)
        return [*approach, *(replace(approach[-1], position=end) for end in (push.end, back))]

    def approach(self, there: Move) -> list[Move]:
        """Return moves over the pile, down, and slowly in along the hand's own axis."""
        near = self._clear_of(there)
        return [self.over_pile(near), near, replace(there, touching=True)]

    def leave(self, here: Move) -> list[Move]:
        """Return moves slowly back along the hand's axis, up, and to the park with fingers shut."""
        clear = self._clear_of(here)
        return [replace(clear, touching=True), self.over_pile(clear), to_park(self.scene.robot)]

    def over_pile(self, move: Move) -> Move:
        """Raise a move enough for the hand to turn any way that it leans, and to go to the park."""
        lean = np.linalg.norm(move.rotation[:2, 2])
        heightmap, way = self.scene.heightmap, np.linspace(move.position, self.scene.robot.park, 12)
        top = max(heightmap.top, heightmap.unknown_near(way, _HALF_HAND).max())
        height = top + _ABOVE_PILE + 0.7 * _HALF_HAND * lean
        return at_height(move, max(height, move.position[2]))

    def to_bin(self, grip: Move, grasp: GraspPlan) -> Transfer:
        spot = np.array(self.scene.robot.drop)
        lift, high, hanging = self._lift(grip, grasp, spot)
        over_bin = at_height(from_above(spot, 0.0, grip.opening), high.position[2])
        walls = self.scene.heightmap.tallest_near(spot, hanging)
        low = at_height(over_bin, max(spot[2], walls + hanging + 0.01))
        across = [high, *_round_the_base(high, over_bin, hanging), over_bin, low]
        back = [replace(over_bin, opening=WIDEST_OPENING), to_park(self.scene.robot)]
        return Transfer(_holding(lift, hanging), _holding(across, hanging), [], back)

    def to_spot(self, grip: Move, grasp: GraspPlan, T_goal: Array, force: float) -> Transfer | None:
        """Return moves that set an object down as it was picked up, or None for lack of room."""
        opening = min(grip.opening + _RELEASE_GAP, WIDEST_OPENING)
        rotation = T_goal[:3, :3] @ grip.rotation
        position = T_goal[:3] @ np.r_[grip.position, 1]
        heightmap, robot = self.scene.heightmap, self.scene.robot
        hand = robot.body.hands(position[None], rotation[None], np.array([opening]))
        spare = heightmap.vertical_clearance(hand, robot.clearance, touching=True)
        if (fall := max(0.002 - spare.min(), 0)) > _LONGEST_FALL:
            return None
        rise = position[2] + fall - grip.position[2]
        down = at_height(Move(position, rotation, opening), position[2] + fall)
        lift, high, hanging = self._lift(grip, grasp, position)
        over = at_height(down, high.position[2])
        low = heightmap.tallest_near(position, hanging) + hanging + 0.01
        near = heightmap.tallest_near(position, opening / 2 + _NEAR_FINGERS) + _SLOW_APPROACH
        near += opening / 2 * abs(rotation[2, 1]) + 0.015
        heights = np.clip([max(low, near), near], down.position[2], over.position[2])
        lower = [replace(at_height(down, heights[1]), slow=True), replace(down, touching=True)]
        # The scene does not show the load in its new place, so the hand leaves it as it came to it.
        reach = max(np.linalg.norm(self._clear_of(m).position - m.position) for m in (grip, down))
        clear = replace(down, position=down.position - reach * rotation[:, 2], touching=True)
        above = self.over_pile(clear).position[2] + max(rise, 0)
        across = [high, *_round_the_base(high, over, hanging), over, at_height(down, heights[0])]
        return Transfer(
            _holding(lift, hanging),
            _holding(across, hanging),
            _holding([replace(move, force_limit=force) for move in lower], hanging),
            [clear, at_height(clear, above), to_park(self.scene.robot)],
        )

    def _lift(self, grip: Move, grasp: GraspPlan, goal: Array) -> tuple[list[Move], Move, float]:
        """Return the slow lift, the move to carrying height, and how far down the load may hang."""
        heightmap, target = self.scene.heightmap, grasp.target
        # The object may swing down until its farthest point hangs under the fingers.
        own, joined = (
            np.linalg.norm(points - grip.position, axis=1).max(initial=grip.position[2])
            for points in (target.points, target.neighbours)
        )
        hanging = max(own, min(joined, _LONGEST_GUESS))
        near = heightmap.tallest_near(grip.position, grip.opening / 2 + _NEAR_FINGERS)
        sag = grip.opening / 2 * abs(grip.rotation[2, 1])
        out = at_height(grip, max(near + _SLOW_APPROACH + sag, grip.position[2] + 0.02))
        others = self.scene.tallest_but(target.shadow)
        clear = at_height(grip, max(others + grip.position[2] + 0.005, out.position[2]))
        # The way may pass things outside the workspace, and a bin has walls.
        way = np.linspace(grip.position, goal, 12)
        outside = way[~self.scene.robot.workspace.spans(way)]
        passed = (heightmap.tallest_near(point, hanging) for point in outside)
        unknown = heightmap.unknown_near(way, hanging + _ABOVE_PILE).max()
        above = max([others, unknown, *passed]) + hanging + _ABOVE_PILE
        high = self.over_pile(at_height(grip, max(above, clear.position[2])))
        return [replace(out, touching=True), replace(clear, slow=True)], high, hanging

    def _clear_of(self, move: Move) -> Move:
        """Draw a move back until the fingers clear all that is near. Closer in, they go slowly."""
        spots = move.position - np.arange(0.02, 0.3, 0.005)[:, None] * move.rotation[:, 2]
        hands = self.scene.robot.body.hands(spots, move.rotation[None], np.array([move.opening]))
        fingers = hands.centres[:, hands.fingers]
        for spot, lowest in zip(spots, fingers[..., 2].min(axis=1), strict=True):
            near = self.scene.heightmap.tallest_near(spot, move.opening / 2 + _NEAR_FINGERS)
            if lowest >= near + _SLOW_APPROACH:
                break
        return replace(move, position=spot, touching=False)


def _round_the_base(start: Move, end: Move, reach: float) -> list[Move]:
    """Return a stop on the arc between two moves, if a straight way swings a load into the arm."""
    line = np.linspace(start.position[:2], end.position[:2], 21)
    radii = np.linalg.norm(line, axis=1)
    if radii.min() > min(reach + _BASE_RADIUS, radii[0] - 0.01, radii[-1] - 0.01):
        return []
    bisector = line[0] / radii[0] + line[-1] / radii[-1]
    spot = bisector / np.linalg.norm(bisector) * max(radii[0], radii[-1])
    return [from_above(np.r_[spot, end.position[2]], 0.0, end.opening)]


def _holding(moves: list[Move], reach: float) -> list[Move]:
    return [replace(move, load=Spheres.ball(reach)) for move in moves]


def at_height(move: Move, height: float) -> Move:
    """Return the move to the same spot at another height, reached without touching anything."""
    return replace(move, position=np.r_[move.position[:2], height], touching=False)
