"""From a scene to its shapes, and to the grasps that the gripper has room for, best first."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.shape_classes import ShapeClass
from jostle.core.transforms import apply
from jostle.grasping.attempts import Failure, avoiding
from jostle.grasping.candidates import TOO_WIDE, Evaluator, GraspPlan
from jostle.grasping.families import pinches_of
from jostle.grasping.handles import with_handles
from jostle.grasping.objects import ObjectPart, SeenObject, seen_objects
from jostle.grasping.quality import fitness, prominence
from jostle.grasping.ranking import ranked
from jostle.grasping.settings import GraspSettings
from jostle.grasping.top_down import top_down_pinches
from jostle.models.shape_network import ShapeMasks, ShapeNetwork, load_shape_network
from jostle.models.starters import starter_folder
from jostle.robot.kinematics import easier_way_round
from jostle.robot.scene import Scene
from jostle.vision.shapes.matching import open3d
from jostle.vision.table import table_frame
from jostle.vision.visibility import Visibility

_TRUST_WITHOUT_SHAPE = 0.5
_TRUST_IN_UNSEEN_WALL = 0.3
_POOR = 0.15
"""If rough primitives give no better quality than this, top-down grasps are tried as well."""
_ORIGIN = np.zeros(3)


@dataclass(frozen=True, eq=False)
class Proposal:
    objects: list[SeenObject]
    grasps: list[GraspPlan]
    reason: str | None
    """If there are no grasps, this says why."""


@dataclass(frozen=True, eq=False)
class GraspPlanner:
    network: ShapeNetwork
    settings: GraspSettings

    @classmethod
    @lru_cache(maxsize=1)
    def load(cls, settings: GraspSettings) -> Self:
        open3d()  # So that a missing library shows before the arm has moved.
        return cls(load_shape_network(settings.model or starter_folder("shapes")), settings)

    def propose(
        self,
        scene: Scene,
        part: ShapeClass | None = None,
        failures: Sequence[Failure] = (),
        base: Array = _ORIGIN,
        labels: Container[int] | None = None,
    ) -> Proposal:
        """Propose grasps, without checking the arm. With `part`, only primitives of that class are
        grasped, and with `labels` only those detections."""
        if part and self.settings.ranking == "top-down":
            raise InputError("collector.grasping.ranking: top-down knows no parts")
        view = Visibility(scene.frame)
        objects = seen_objects(scene, view, self._shape_masks(scene))
        if part == "ring" and objects:
            objects = with_handles(objects, view)
        evaluator = Evaluator(scene, view, self.settings.gripper, part is not None, Counter())
        wanted = [o for o in objects if part is None or any(p.kind == part for p in o.parts)]
        wanted = [o for o in wanted if labels is None or o.label in labels]
        free = [o for o in wanted if not any(o.is_under(x) for x in objects if x is not o)]
        possible = [grasp for target in free for grasp in self._grasps_of(target, part, evaluator)]
        first = {target: prominence(target, objects) for target in free}
        grasps = [
            replace(
                grasp,
                rotation=easier_way_round(grasp.position - base, grasp.rotation),
                quality=grasp.quality * first[grasp.target],
            )
            for grasp in avoiding(possible, list(failures), scene.frame)
        ]
        reasons = (
            (objects, "no object is seen in the workspace"),
            (wanted, f"no {part} is seen"),
            (free, f"every {part or 'object'} lies under something"),
            (possible, _why_none(evaluator.refusals)),
            (grasps, "every possible grasp has failed already"),
        )
        reason = next((reason for found, reason in reasons if not found), None)
        return Proposal(objects, ranked(grasps, self.settings.ranking, base), reason)

    def _shape_masks(self, scene: Scene) -> ShapeMasks:
        if self.settings.ranking == "top-down" or not scene.targets:
            return ShapeMasks(np.zeros_like(scene.detections), [])
        T_camera_world = scene.frame.calibration.T_camera_world
        middle = np.r_[np.mean([target.centre for target in scene.targets], axis=0), 0]
        T_table_camera = table_frame(T_camera_world[:3, 2], apply(T_camera_world, middle))
        objects = np.logical_or.reduce([target.mask for target in scene.targets])
        return self.network.masks(scene.frame, T_table_camera, objects)

    def _grasps_of(
        self, target: SeenObject, kind: ShapeClass | None, evaluator: Evaluator
    ) -> list[GraspPlan]:
        parts = [part for part in target.parts if kind in (None, part.kind)]
        fitted = [part for part in parts if part.fit.is_good]
        grasps = [grasp for part in fitted for grasp in _by_shape(target, part, evaluator)]
        best = max((grasp.quality for grasp in grasps), default=0)
        if kind or (best < _POOR and not target.is_explained):
            for part in parts if kind else [None]:
                pinches = top_down_pinches((part or target).seen, evaluator.gripper, bool(kind))
                evaluator.refusals[TOO_WIDE] += not len(pinches.widths)
                grasps += evaluator.grasps(pinches, target, part, _TRUST_WITHOUT_SHAPE)
        return grasps


def _by_shape(target: SeenObject, part: ObjectPart, evaluator: Evaluator) -> list[GraspPlan]:
    grasps, families = [], pinches_of(part.fit.shape, evaluator.gripper)
    evaluator.refusals[TOO_WIDE] += not families
    for pinches in families:
        blind = part.fit.may_be_closed and pinches.family == "wall"
        trust = fitness(part.fit) * (_TRUST_IN_UNSEEN_WALL if blind else 1)
        grasps += evaluator.grasps(pinches, target, part, trust)
    return grasps


def _why_none(refusals: Counter[str]) -> str:
    reasons = [reason for reason, _ in (+refusals).most_common(2)]
    return "; or ".join(reasons) or "nothing stands high enough to be held"
