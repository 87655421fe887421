"""Measure the step between two frames: each way that a superpixel may have gone, and its fit."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.core.arrays import Array, Mask
from jostle.core.propagator import Propagator
from jostle.tracking.camera_motion import best_for_the_scene, camera_motion, exposure_gain
from jostle.tracking.multibody_motion import Comparison, object_motions
from jostle.tracking.parameters import PARAMETERS
from jostle.tracking.sighting import Sighting
from jostle.tracking.view import Misfit, View
from jostle.vision.flow import Flow
from jostle.vision.points import Window, crop_frame, window_around

_OWN_COST = 13


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """These are the ways in which the stirred superpixels of one frame may reach the other.

    The first is to stay, and the last is the flow's if there is a flow.
    """

    nodes: Array
    motions: Array
    """The rigid hypotheses are these (R, 4, 4) motions from one camera's frame to the other's."""
    ends: Array
    """Each hypothesis takes the seeds to these (N, K, 3) points."""
    features: Array
    """The features are (N, K, F)."""

    @property
    def costs(self) -> Array:
        """The rigid hypotheses have these (N, R) costs."""
        return self.features[:, : len(self.motions), _OWN_COST]


@dataclass(frozen=True, eq=False)
class Step:
    gain: Array
    """The exposure grew by this factor in each channel."""
    forward: Hypotheses
    backward: Hypotheses
    propagated: Array
    """`[d, p]` is how surely the propagator finds the earlier detection `d` on the later
    superpixel `p`. Rows are 0 for detections that a rigid motion follows."""


@dataclass(frozen=True)
class StepMeter:
    flow: Flow | None
    propagator: Propagator | None = None
    max_propagated: int = PARAMETERS.max_lost

    def measure(
        self, before: tuple[View, Sighting], after: tuple[View, Sighting], stroke: Array | None
    ) -> Step:
        """`stroke` is the fingers' (2, 3) way in the later camera's frame, if it is known."""
        gain = exposure_gain(before[0].color, after[0].color)
        camera = camera_motion(before[0], after[0], gain)
        forward = Comparison(*before, after[0], camera, gain)
        backward = Comparison(*after, before[0], np.linalg.inv(camera), 1 / gain)
        drifts = self._drifts(forward, backward)
        motions = np.array([camera, *object_motions(forward, backward, drifts[0], stroke)])
        if stroke is None and (best := _unseen_camera_motion(forward, motions)):
            motions[[0, best]] = motions[[best, 0]]
            forward = replace(forward, camera=motions[0])
            backward = replace(backward, camera=np.linalg.inv(motions[0]))
        sides = (
            _Side(forward, motions, drifts[0]),
            _Side(backward, np.linalg.inv(motions), drifts[1]),
        )
        propagated = self._propagated(forward, backward, sides[0].unexplained())
        return Step(gain, sides[0].hypotheses(sides[1]), sides[1].hypotheses(sides[0]), propagated)

    def _drifts(self, *sides: Comparison) -> list[Array | None]:
        """Give, for each side, the (P, samples, 3) points that the flow takes its samples to."""
        if self.flow is None or not any(side.changed.any() for side in sides):
            return [None, None]
        window, drifts = _window(sides, [side.stirred for side in sides]), []
        for side in sides:
            flow = self.flow(side.source.frame.color[window], side.target.frame.color[window])
            shape = side.source.depth.shape
            places = np.array(np.divmod(side.source.samples[side.stirred], shape[1]))
            within = tuple(place - part.start for place, part in zip(places, window, strict=True))
            offsets = flow.reshape(-1, 2)[np.ravel_multi_index(within, flow.shape[:2], mode="clip")]
            places += np.rint(np.moveaxis(offsets, -1, 0)[::-1]).astype(int)
            drift = side.source.cloud.points.copy()
            drift[side.stirred] = side.target.points(
                np.ravel_multi_index(places, shape, mode="clip")
            )
            drifts.append(drift)
        return list(drifts)

    def _propagated(self, forward: Comparison, backward: Comparison, lost: Array) -> Array:
        earlier, later = forward.source, backward.source
        found = np.zeros((forward.sighting.detections.max() + 1, len(later.areas)), np.float32)
        new = backward.stirred & (backward.sighting.detections > 0)
        if self.propagator is None or not len(lost := lost[: self.max_propagated]) or not new.any():
            return found
        window = _window((forward, backward), [np.isin(forward.sighting.detections, lost), new])
        frames = [crop_frame(view.frame, window) for view in (earlier, later)]
        masks = earlier.detections[window] == lost[:, None, None]
        *_, carried = self.propagator.propagate(frames, masks, earlier.table.T_table_camera)
        owners = later.superpixels[window].ravel()
        found[lost] = [np.bincount(owners, each.ravel(), len(later.areas)) for each in carried]
        return found / later.areas


def _unseen_camera_motion(forward: Comparison, motions: Array) -> int:
    """Find a motion that all the detections share and that the background does not contradict.

    On a plain table, only the objects show that the camera moved.
    """
    detected = np.flatnonzero(forward.sighting.detections)
    if not forward.stirred[detected].any() or forward.stirred[detected].mean() < 1 / 2:
        return 0
    costs = forward.test(forward.landings(motions, detected), detected).cost.mean(axis=(1, 2))
    if not (best := int(costs.argmin())) or costs[best] > PARAMETERS.good_fit_cost:
        return 0
    rivals = [motions[0], motions[best]]
    return best * best_for_the_scene(rivals, forward.source, forward.target, forward.gain)[0]


def _window(sides: tuple[Comparison, ...], chosen: list[Mask]) -> Window:
    """Give a window around the chosen superpixels of both sides."""
    mask = np.zeros(sides[0].source.depth.shape, np.uint8)
    for side, nodes in zip(sides, chosen, strict=True):
        mask.ravel()[side.source.samples[nodes]] = 1
    return window_around(mask, PARAMETERS.margin_px)


class _Side:
    """This holds the fit of one direction's stirred superpixels under each hypothesis."""

    def __init__(self, comparison: Comparison, motions: Array, drift: Array | None) -> None:
        self.comparison, self.motions = comparison, motions
        self.nodes = nodes = np.flatnonzero(comparison.stirred)
        self.points = comparison.landings(motions, nodes)
        if drift is not None:
            self.points = np.concatenate([self.points, drift[None, nodes]])
        self.misfit: Misfit = comparison.test(self.points, nodes)
        # What is not stirred fits its own place, and is not tried at any other.
        own = np.full((len(comparison.staying), len(self.points)), PARAMETERS.hidden_cost)
        own[:, 0], own[nodes] = comparison.staying, self.misfit.cost.mean(axis=2).T
        sighting = comparison.sighting
        self.costs = np.stack([own, sighting.around(own), sighting.by_detection(own)], axis=-1)
        """These (P, K, 3) costs are the superpixel's, its surroundings' and its detection's."""

    def unexplained(self) -> Array:
        """List the detections that no rigid motion follows."""
        best = self.costs[:, : len(self.motions), 2].min(axis=1)
        detections = self.comparison.sighting.detections
        return np.unique(detections[(detections > 0) & (best > PARAMETERS.hidden_cost)])

    def hypotheses(self, other: _Side) -> Hypotheses:
        sighting = self.comparison.sighting
        source, target = self.comparison.source, self.comparison.target
        count, misfit = len(self.points), self.misfit
        ends, landed = self.points[:, :, 0].swapaxes(0, 1), misfit.pixels[:, :, 0].T
        there, kinds = target.superpixels.take(landed), np.arange(count)
        flows = kinds >= len(self.motions)
        tilts = np.zeros(count)
        up = source.table.T_table_camera[2, :3]
        tilts[~flows] = np.linalg.norm((self.motions - self.motions[0])[:, :3, :3] @ up, axis=1)
        travel, from_flow = (np.linalg.norm(ends - ends[:, [k]], axis=-1) for k in (0, -1))
        costs, holes = self.costs[self.nodes], ~source.cloud.measured[self.nodes]
        by_sample = (
            *misfit[:4],
            misfit.pixels < 0,
            holes != ~target.measured(misfit.pixels),
            target.detections.take(misfit.pixels) > 0,
        )
        columns = [
            *(each.mean(axis=2).T for each in by_sample),
            *(kinds == 0, flows, tilts, flows.any()),
            np.log1p(travel / PARAMETERS.length_unit_m),
            np.log1p(from_flow / PARAMETERS.length_unit_m) * flows.any(),
        ]
        blocks = [
            np.stack(np.broadcast_arrays(*columns), axis=-1),
            costs,
            costs - costs[:, ~flows].min(axis=1, keepdims=True),
            costs[:, :1],
            other.costs[there, kinds],
            other.costs[there, 0],
            sighting.features[self.nodes, None],
        ]
        shape = len(self.nodes), count
        blocks = [np.broadcast_to(each, (*shape, each.shape[-1])) for each in blocks]
        features = np.concatenate(blocks, axis=-1, dtype=np.float32)
        return Hypotheses(self.nodes, self.motions, ends, features)
