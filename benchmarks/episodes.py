"""The episodes that the labeller is measured on, each with its truth."""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.common import EPISODES, SHARED, one_thread
from jostle.collector.collect import Collector
from jostle.core.arrays import Array
from jostle.core.episode import Episode
from jostle.core.frame import Frame
from jostle.core.segmenter import Segmentation, Segmenter
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.store import Store
from jostle.storage.truth import read_truth
from jostle.workflow.config import load_config

OUT = Path("runs/label-benchmark")


@dataclass(frozen=True)
class Source:
    """Frames are read when asked for, since all episodes together would not fit in memory."""

    place: Path
    """A frames folder, or the store that holds `name`."""
    name: str

    def read(self) -> tuple[Episode, Array]:
        if self.place.name == self.name:
            folder = FramesFolder(self.place)
            episode, truth = folder.episode(), folder.truth()
        else:
            store = Store(self.place)
            episode, truth = store.read_episode(self.name), read_truth(store, self.name)
        assert truth is not None
        return replace(episode, frames=tuple(episode.frames)), truth


class Remembering:
    """This segmenter runs inference once a frame, however many ways the episode is labelled."""

    def __init__(self, segmenter: Segmenter) -> None:
        self._segmenter = segmenter
        self._seen: dict[tuple[int, int], tuple[Frame, Segmentation]] = {}

    def segment(self, frame: Frame) -> Segmentation:
        """A frame is known by its arrays, and is kept so that their ids are not used again."""
        if (key := (id(frame.color), id(frame.depth))) not in self._seen:
            self._seen[key] = frame, self._segmenter.segment(frame)
        return self._seen[key][1]


def first_frames(episode: Episode, count: int) -> Episode:
    actions = tuple(action for action in episode.actions if action.before < count - 1)
    frames, names = episode.frames[:count], episode.frame_names[:count]
    return replace(episode, frames=frames, frame_names=names, actions=actions)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=OUT)
    parser.add_argument("--episodes", type=int, default=30, help="how many of our own")
    parser.add_argument("--objects", type=Path, help="in place of the default cell's own")
    parser.add_argument("--seed", type=int, default=2)


def shared_episodes() -> list[Source]:
    return [Source(folder, folder.name) for folder in EPISODES]


def rough_episodes(kind: str) -> list[Source]:
    """`kind` is `stills` or `video`."""
    return [Source(each, each.name) for each in sorted((SHARED / "data/rough" / kind).iterdir())]


def own_episodes(options: argparse.Namespace, *settings: str) -> list[Source]:
    """Collected with the default settings but for those given.

    They are kept for the next run, so delete `--out` after changing the collector.
    """
    objects = options.objects
    name = "-".join([objects.name if objects else "household", str(options.seed), *settings])
    given = [f"seed={options.seed}", f"sim.objects={objects or 'null'}", *settings]
    config = load_config(None, [f"collector.{each}" for each in given])
    store = Store.create(options.out / name)
    if missing := max(options.episodes - len(store.episodes()), 0):
        one_thread()
        with Collector(store, config.collector) as collector:
            for _ in range(missing):
                next(attempt for attempt in range(5) if collector.collect(attempt=attempt).name)
    return [Source(store.path, name) for name in store.episodes()[: options.episodes]]
