"""The store's labelled frames as a source of clips, streamed through a pool in memory."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from jostle.core.errors import InputError
from jostle.core.progress import Progress
from jostle.finetune.data.copy_paste import PasteFrame, copy_paste
from jostle.finetune.data.samples import FULL_RESOLUTION_SCALES, Clip
from jostle.finetune.engine import distributed
from jostle.models.inputs import working_scale
from jostle.storage.reading import LabeledEpisode
from jostle.storage.store import Store, skipping_damage
from jostle.vision.masks import renumbered

_FRAMES_A_READ = 8
_DRAWS_A_FRAME = 16
"""When the pool cannot hold them all, a frame is replaced after this many draws."""
_COPY_PASTE_SHARE = 0.8
"""This share of the clips gets other frames' objects pasted in."""


class StoredFrames:
    def __init__(
        self,
        store: Store,
        versions: dict[str, int],
        capacity: int,
        seed: int,
        progress: Progress,
        full_resolution: bool = True,
    ) -> None:
        """`versions` names the episodes, and the version of each one's labels."""
        self._full_resolution = full_resolution
        self._rng = np.random.default_rng((seed, distributed.rank()))
        self._episodes: list[tuple[LabeledEpisode, list[int]]] = []
        """Each episode comes with the frames to draw: those that repeat no earlier one."""
        for name, version in versions.items():
            with skipping_damage():
                episode = LabeledEpisode.open(store, name, version=version)
                self._episodes.append((episode, episode.distinct()))
        self._episodes.sort(key=lambda each: each[0].record.number)
        self._stream = self._one_pass()
        self._pool: list[PasteFrame] = []
        wanted = min(capacity, sum(len(frames) for _, frames in self._episodes))
        for frame in islice(self._stream, capacity):
            self._pool.append(frame)
            progress("reading episodes", len(self._pool) / wanted)
        if not self._pool:
            raise InputError(f"{store.path}: no training episode has a trusted label; collect more")
        self._streaming, self._draws = len(self._pool) == capacity, 0

    def draw(self, rng: np.random.Generator) -> Clip:
        self._draws += 1
        if self._streaming and self._draws % _DRAWS_A_FRAME == 0:
            if frame := next(self._stream, None):
                self._pool[self._draws // _DRAWS_A_FRAME % len(self._pool)] = frame
            else:
                self._stream = self._one_pass()
        scene, *others = (self._pool[i] for i in rng.integers(len(self._pool), size=4))
        if rng.random() < _COPY_PASTE_SHARE:
            scene = copy_paste(scene, others, rng)
        # A tiled segmenter's crops range from the scale of its first pass to that of its closest.
        tiled = working_scale(scene.ids.shape), 1.0
        scales = FULL_RESOLUTION_SCALES if self._full_resolution else tiled
        return Clip((scene,), scene.T_table_camera, scales=scales)

    def _one_pass(self) -> Iterator[PasteFrame]:
        """Yield every usable frame once, in short runs from episodes in random order."""
        reads = [
            (episode, sorted(indices.tolist()))
            for episode, frames in self._episodes
            for indices in np.array_split(
                self._rng.permutation(frames), -(-len(frames) // _FRAMES_A_READ)
            )
        ]
        for episode, indices in (reads[i] for i in self._rng.permutation(len(reads))):
            with skipping_damage():
                for each in list(map(episode.frame, indices)):
                    if frame := PasteFrame.of(each.frame, renumbered(each.ids), each.unsure):
                        yield frame
