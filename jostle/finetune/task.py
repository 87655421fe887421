"""One piece of training, described so that any worker can do it, or go on with it after a kill."""

import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Self

from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.core.progress import Progress
from jostle.core.settings import Settings
from jostle.finetune.settings import FinetuneSettings, PretrainSettings
from jostle.models.starters import CARD
from jostle.storage.commit import write_whole

_FILE = "task.json"
_MAY_CHANGE = {
    "workers",
    "device",
    "precision",
    "checkpoint_seconds",
    "gate",
    "cache",
    "keep_refused",
}
"""A checkpoint is still good after these settings change."""


class TrainingTask(Settings):
    folder: Path
    """Every worker sees this folder, which holds `start`, `trained`, the checkpoint and scenes."""
    curves: Path
    name: str
    """This names the network that is pre-trained, or the model that is fine-tuned."""
    seed: int
    pretrain: PretrainSettings | None = None
    finetune: FinetuneSettings | None = None
    store: Path | None = None
    label_versions: dict[str, int] = {}  # noqa: RUF012 (pydantic copies it)
    labeled_episodes: int = 0
    """The store held this many labelled episodes when the task began."""

    @property
    def settings(self) -> PretrainSettings | FinetuneSettings:
        settings = self.pretrain or self.finetune
        assert settings is not None
        return settings

    @property
    def start(self) -> Path:
        """Training begins with the model in this folder."""
        return self.folder / "start"

    @property
    def trained(self) -> Path:
        """Training ends with the model in this folder. Its card has the `steps` and `seconds`."""
        return self.folder / "trained"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint"

    def result(self) -> dict[str, float]:
        return dict(json.loads((self.trained / CARD).read_text()))

    def unfinished(self) -> Self | None:
        """Give the same piece of work, if a killed job left it in the folder.

        It keeps the episodes that it began with, so their labels must not have changed.
        """
        try:
            old = read_json(self.folder / _FILE, type(self))
        except InputError:
            return None
        same = (old.name, old.seed, old.settings.model_dump(exclude=_MAY_CHANGE))
        if same != (self.name, self.seed, self.settings.model_dump(exclude=_MAY_CHANGE)):
            return None
        if not old.label_versions.items() <= self.label_versions.items():
            return None
        kept = old.model_dump(include={"label_versions", "labeled_episodes"})
        return self.model_copy(update=kept | {"curves": self.curves.with_name(old.curves.name)})

    def begin(self, write_start: Callable[[Path], object]) -> None:
        """Clear the folder of any other work."""
        self.clear()
        self.folder.mkdir(parents=True)
        write_start(self.start)
        write_whole(self.folder / _FILE, self.model_dump_json())

    def clear(self) -> None:
        (self.folder / _FILE).unlink(missing_ok=True)
        shutil.rmtree(self.folder, ignore_errors=True)


type Launcher = Callable[[TrainingTask, Progress], None]
"""A launcher has the task done, in this process or on a cluster."""
