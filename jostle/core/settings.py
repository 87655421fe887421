"""The base of every part's settings class."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict


def _absolute(path: Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()  # noqa: PTH111 (pathlib's own can raise)


def _existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path}: no such file or folder")
    return path


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]
"""The path is made absolute, because Ray's workers have another working folder."""
ExistingPath = Annotated[AbsolutePath, AfterValidator(_existing)]


class Settings(BaseModel):
    """Settings are immutable, and refuse unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
