"""A temporary file in which a recording's frames wait until every source has been checked."""

import os
import pickle
from compression import zstd
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from jostle.core.frame import Frame


class Spool:
    """A spool lies on the store's disk: the system's temporary folder may be small, or be memory.

    Its file has no name, so it leaves nothing behind, however the process ends.
    """

    def __init__(self, store: Path) -> None:
        places = store.absolute() / "episodes", store.absolute(), *store.absolute().parents
        self._folder = next(place for place in places if place.is_dir())
        self._file: IO[bytes] | None = None

    def add(self, frame: Frame) -> int:
        """Keep a frame whose depth is in whole units of its camera, and return its place."""
        self._file = self._file or TemporaryFile(dir=self._folder)  # noqa: SIM115 (see `close`)
        place = self._file.seek(0, os.SEEK_END)
        fields = frame.color, frame.depth_units(), frame.calibration, frame.time
        pickle.dump(zstd.compress(pickle.dumps(fields), level=1), self._file)
        return place

    def read(self, place: int) -> Frame:
        assert self._file is not None
        self._file.seek(place)
        color, units, camera, time = pickle.loads(zstd.decompress(pickle.load(self._file)))
        return Frame(color, camera.depth_from_units(units), camera, time)

    def close(self) -> None:
        if self._file:
            self._file.close()
