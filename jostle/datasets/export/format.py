"""What every export format has in common."""

import hashlib
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from jostle.core.frame import LabeledFrame
from jostle.datasets.own_images import mark_of
from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split
from jostle.vision.blanking import Blanking, paint_over

SPLITS: dict[Split, str] = {"train": "train", "validation": "val"}
"""Other people's tools name the splits like this."""
BLANKED = (
    "This format has no ignore marker that trainers honour. So what is unsure is painted grey, "
    "with no depth and no label. Thin unsure edges of sure objects keep the labeller's best "
    "guess. A frame whose objects are all unsure is left out."
)
MARK = mark_of("jostle export")
"""Label images carry this mark, so that `import` and `evaluate` never take them for truth."""
_MAX_NAME_LENGTH = 80


class ExportFormat(ABC):
    """A format writes one data set into a folder. `write` is called from several threads."""

    unsure: ClassVar[str]
    """This tells the card what becomes of unsure pixels."""
    members: ClassVar[tuple[str, ...]] = ()
    """The format makes these at the top of the folder. With none, it makes one for each episode."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @abstractmethod
    def write(self, episode: LabeledEpisode) -> Iterator[int | None]:
        """Write an episode, and yield each frame's count of objects, or None if it is left out."""

    def finish(self, names: dict[Split, list[str]]) -> None:  # noqa: B027 (not all need it)
        """Complete the data set, once every episode is written."""

    def name(self, episode: str) -> str:
        """Name an episode so that any trainer and file system takes it, with a hash if need be."""
        if len(episode) <= _MAX_NAME_LENGTH and re.fullmatch(r"\w[\w-]*", episode, re.ASCII):
            return episode
        return hashed(episode, unicodedata.normalize("NFKD", episode))

    def file(self, *parts: str) -> Path:
        (path := self.folder.joinpath(*parts)).parent.mkdir(parents=True, exist_ok=True)
        return path

    def write_camera(self, episode: LabeledEpisode, *parts: str) -> None:
        camera = episode.record.camera.model_dump_json(indent=2, exclude_none=True)
        self.file(*parts).write_text(camera)


def hashed(episode: str, like: str) -> str:
    words = "-".join(re.findall(r"\w+", like.encode("ascii", "ignore").decode(), re.ASCII))
    digest = hashlib.sha256(episode.encode()).hexdigest()[:12]
    return f"{words[:_MAX_NAME_LENGTH] or 'episode'}-{digest}"


def blanked(labeled: LabeledFrame) -> LabeledFrame | None:
    """Paint over a frame's unsure pixels in place. Returns None if no object is sure."""
    blanking = Blanking.of(labeled.ids, labeled.unsure)
    if blanking.leaves_nothing:
        return None
    paint_over(labeled.frame, blanking.blank)
    return LabeledFrame(labeled.frame, blanking.ids, blanking.blank)
