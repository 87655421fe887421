"""What a store of 10,000 episodes costs to ask, resume and add to; and the room of a frame."""

import argparse
import io
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import EPISODES, SHARED
from jostle.core.actions import Grasp, Push
from jostle.core.episode import EpisodeLabels
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.finetune.selection import labeled_by_split
from jostle.storage.store import Store, split_of
from jostle.storage.zarr import groups
from jostle.workflow.loop.labelers import Backlog
from tests.helpers import tiny_episode, tiny_labels

ACTIONS = (
    *(Push(before=i, start=(0.4, 0, 0.02), end=(0.5, 0, 0.02), model="starter") for i in range(8)),
    *(Grasp(before=i, position=(0.5, 0, 0.02), success=True, model="starter") for i in (8, 9)),
)
EPISODE = tiny_episode(frames=11, actions=ACTIONS)


def filled(folder: Path, count: int) -> Store:
    """Copies of one labelled episode. They have their own records, and share their arrays."""
    store = Store.create(folder)
    first = store.add_episode(EPISODE, model="starter")
    store.add_labels(first, tiny_labels(frames=11), "starter", {})
    record = store.record(first)
    for number in range(1, count):
        copy = store.episode_folder(f"episode-{number:06d}")
        groups.write_record(
            copy, record.model_copy(update={"number": number, "split": split_of(number)})
        )
        for array in ("color", "depth"):
            (copy / array).symlink_to(store.episode_folder(first) / array)
        shutil.copytree(
            folder / "labels" / first,
            folder / "labels" / copy.name,
            ignore=lambda *_: ["ids", "unsure"],
        )
    return store


def seconds(call) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def resume(path: Path) -> None:
    """All that a run reads of its store before its first episode and its first fine-tuning."""
    store = Store.create(path)
    store.next_number(), Backlog(store), labeled_by_split(store), store.models.usable()


def costs(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (filled(Path(folder, str(each)), each) for each in (100, count))
        command = [sys.executable, "-m", "jostle", "status", large.path]
        for name, call in [
            (
                "status, with no index",
                lambda: subprocess.run(command, check=True, capture_output=True),
            ),
            ("status", lambda: subprocess.run(command, check=True, capture_output=True)),
            ("resuming", lambda: resume(large.path)),
        ]:
            print(f"{name}, at {count} episodes: {seconds(call):.2f} s")
        adds = [
            [seconds(lambda s=s: s.add_episode(EPISODE, model="starter")) for s in (small, large)]
            for _ in range(40)
        ]
        few, many = 1000 * np.median(adds, axis=0)
        print(f"adding: {few:.0f} ms at 100, {many:.0f} ms at {count}; ratio {many / few:.2f}")


def png_bytes(image: np.ndarray) -> int:
    Image.fromarray(image).save(file := io.BytesIO(), "png")
    return file.tell()


def room(title: str, episode, labels: EpisodeLabels) -> None:
    with tempfile.TemporaryDirectory() as folder:
        store = Store.create(Path(folder))
        began = time.process_time()
        store.add_episode(episode, "one")
        spent = time.process_time() - began
        store.add_labels("one", labels, "starter", {})
        ours = sum(p.stat().st_size for p in Path(folder).glob("*/one/**/*") if p.is_file())
    images = [*labels.ids.astype(np.uint8), *labels.unsure]
    for frame in episode.frames:
        images += [frame.color, frame.calibration.depth_to_units(frame.depth)]
    count, theirs = len(episode.frames), sum(map(png_bytes, images))
    print(
        f"{title}: {ours / count / 1000:.0f} kB a frame, {ours / theirs:.2f} of its PNG files, "
        f"written in {spent / count:.2f} CPU seconds"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=10_000)
    parser.add_argument("--store", type=Path, help="measure the room of its last labelled episode")
    options = parser.parse_args()
    for path in (SHARED / "data/mosd", SHARED / "data/unlabeled", EPISODES[0]):
        source = FramesFolder(path)
        episode, ids = source.episode(), source.truth()
        ids = np.zeros((len(episode.frames), 480, 640), np.uint16) if ids is None else ids
        room(path.name, episode, EpisodeLabels(ids, np.zeros(ids.shape, bool)))
    if options.store:
        name = (store := Store(options.store)).labeled()[-1]
        room("the robot's own", store.read_episode(name), store.read_labels(name))
    costs(options.episodes)


if __name__ == "__main__":
    main()
