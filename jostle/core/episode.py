"""An episode and its labels."""

from dataclasses import dataclass, replace

import numpy as np

from jostle.core.actions import Action
from jostle.core.arrays import Array
from jostle.core.box import Box, raised
from jostle.core.frame import Frame


@dataclass(frozen=True, eq=False)
class Episode:
    """Still frames of one scene from one fixed camera, and the actions between them.

    It holds only what a real cell gives. True masks travel apart from it.
    """

    frames: tuple[Frame, ...]
    frame_names: tuple[str, ...]
    actions: tuple[Action, ...] = ()
    workspace: Box | None = None
    """The robot could reach objects in this box. It is unknown for recorded data."""

    def raised(self, height: float) -> Episode:
        """Express the episode in a world whose origin is `height` metres lower."""
        if not height:
            return self
        camera = self.frames[0].calibration.raised(height)
        frames = tuple(replace(frame, calibration=camera) for frame in self.frames)
        actions = tuple(
            action.model_copy(update={key: raised(getattr(action, key), height) for key in keys})
            for action in self.actions
            for keys in [("start", "end") if action.kind == "push" else ("position",)]
        )
        workspace = self.workspace and self.workspace.raised(height)
        return replace(self, frames=frames, actions=actions, workspace=workspace)


OUTSIDE_WORKSPACE = "it is outside the workspace"
"""A spare object is unsure for this reason, which is no doubt of the labeller's."""


@dataclass(frozen=True)
class Instance:
    """How far one id of an episode can be trusted, and why."""

    id: int
    confidence: float
    """The id's weakest point is rated from 0 to 1. Below a half, it is unsure in some frames."""
    reason: str
    confirmed: bool | None = None
    """This is true if the object moved as one, or a grasp took it; None if not recorded."""


@dataclass(frozen=True, eq=False)
class EpisodeLabels:
    """The labeller's result. An object keeps its id through the episode."""

    ids: Array
    """The ids are (T, H, W) uint16: the best guess for every pixel. 0 is background."""
    unsure: Array
    """These pixels, (T, H, W) bool, must not be trained on or judged by."""
    instances: tuple[Instance, ...] = ()
    fault: str | None = None
    """This says why nothing in the whole episode can be trusted, if so."""

    @classmethod
    def untrusted(cls, shape: tuple[int, ...], fault: str) -> EpisodeLabels:
        """Make labels of this (T, H, W) shape in which every pixel is unsure."""
        return cls(np.zeros(shape, np.uint16), np.ones(shape, bool), fault=fault)
