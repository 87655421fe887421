"""An episode and its labels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from jostle.core.actions import Action
from jostle.core.arrays import Array, Mask
from jostle.core.box import Box, raised
from jostle.core.frame import Frame
from jostle.core.sequences import LazySequence


@dataclass(frozen=True, eq=False)
class Episode:
    """The frames of one scene from one camera, as stills or a video, and the actions in it.

    It holds only what a real cell gives. True masks travel apart from it.
    """

    frames: Sequence[Frame]
    """The frames may be read from disk at each access, so keep one while it is in use."""
    frame_names: tuple[str, ...]
    actions: tuple[Action, ...] = ()
    workspace: Box | None = None
    """The robot could reach objects in this box. It is unknown for recorded data."""
    robot_masks: Sequence[Mask] | None = None
    """Each frame's (H, W) mask marks the pixels that show the robot. Only its own have them."""

    def raised(self, height: float) -> Episode:
        """Express the episode in a world whose origin is `height` metres lower."""
        if not height:
            return self

        def raised_frame(index: int) -> Frame:
            frame = self.frames[index]
            return replace(frame, calibration=frame.calibration.raised(height))

        frames = LazySequence(len(self.frames), raised_frame)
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
    """The id's masks match an object with this probability, on average over its frames."""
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
    repeats: tuple[int, ...] = ()
    """The frames with these indices are too like an earlier one to teach anything."""

    @classmethod
    def untrusted(cls, shape: tuple[int, ...], fault: str) -> EpisodeLabels:
        """Make read-only labels of this (T, H, W) shape in which every pixel is unsure.

        They take no memory, however long the episode.
        """
        ids, unsure = np.broadcast_to(np.uint16(0), shape), np.broadcast_to(True, shape)
        return cls(ids, unsure, fault=fault)

    def stream(self) -> LabelStream:
        """Give the same labels a frame at a time."""
        count, height, width = self.ids.shape
        return LabelStream(
            (count, height, width),
            lambda: zip(self.ids, self.unsure, strict=True),
            self.instances,
            self.fault,
            self.repeats,
        )


@dataclass(frozen=True, eq=False)
class LabelStream:
    """The labeller's result, painted a frame at a time, so a long video needs little memory."""

    shape: tuple[int, int, int]
    """The labels have this many frames, rows and columns."""
    frames: Callable[[], Iterator[tuple[Array, Array]]]
    """A call yields each frame's (H, W) uint16 ids and bool unsure pixels, in order."""
    instances: tuple[Instance, ...] = ()
    fault: str | None = None
    """This says why nothing in the whole episode can be trusted, if so."""
    repeats: tuple[int, ...] = ()
    """The frames with these indices are too like an earlier one to teach anything."""

    @classmethod
    def untrusted(cls, shape: tuple[int, ...], fault: str) -> LabelStream:
        """Make labels of this (T, H, W) shape in which every pixel is unsure."""
        return EpisodeLabels.untrusted(shape, fault).stream()

    def whole(self) -> EpisodeLabels:
        """Paint every frame into arrays, which take three bytes a pixel."""
        ids, unsure = np.empty(self.shape, np.uint16), np.empty(self.shape, bool)
        for index, painted in zip(range(len(ids)), self.frames(), strict=True):
            ids[index], unsure[index] = painted
        return EpisodeLabels(ids, unsure, self.instances, self.fault, self.repeats)
