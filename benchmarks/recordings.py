"""Labels of pushes imported from a recording, against those of the same pushes' frames folder.

The recordings are the shared episodes' frames with fresh noise and flicker, and a painted arm that
pauses before and after each action. They have no camera pose and no actions.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.common import one_thread
from benchmarks.episodes import Remembering, shared_episodes
from benchmarks.quality import Quality
from jostle.core.episode import Episode
from jostle.datasets.read.importing import import_sources
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter
from jostle.storage.store import Store
from tests.drivers.filming import flickering, script
from tests.drivers.recordings import EPOCH, write_recording

FPS, HOLD = 15, 6


def through_recording(episode: Episode, seed: int) -> tuple[Episode, list[int | None]]:
    """What `jostle import` keeps, and which frame each shows: None if it has the arm in it."""
    camera, rng = episode.frames[0].calibration, np.random.default_rng(seed)
    T_camera_world = np.linalg.inv(camera.T_world_camera)
    ways = [(a.start, a.end) if a.kind == "push" else (a.position,) * 2 for a in episode.actions]
    tips = camera.project(np.array(ways) @ T_camera_world[:3, :3].T + T_camera_world[:3, 3])
    video = list(script(episode.frames, tips, rng, HOLD))
    with TemporaryDirectory() as folder:
        frames = (flickering(frame, rng) for frame, _ in video)
        path = write_recording(Path(folder, "pushes.db3"), frames, FPS)
        began = time.monotonic()
        import_sources(Path(folder, "store"), [path])
        print(f"{len(video)} frames imported in {time.monotonic() - began:.1f} s", flush=True)
        kept = Store(Path(folder, "store")).read_episode("pushes")
    return kept, [video[round(FPS * (frame.time - EPOCH))][1] for frame in kept.frames]


def without_robot(episode: Episode) -> Episode:
    camera = replace(episode.frames[0].calibration, T_world_camera=None)
    frames = tuple(replace(frame, calibration=camera) for frame in episode.frames)
    return replace(episode, frames=frames, actions=())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=Path, help="a folder for the frames that were kept")
    options = parser.parse_args()
    one_thread()
    totals: dict[str, Quality] = {}
    for seed, source in enumerate(shared_episodes()):
        episode, truth = source.read()
        kept, shown = through_recording(episode, seed)
        print(f"{source.name}: of {len(truth)} frames, kept {shown}", flush=True)
        if options.pictures:
            options.pictures.mkdir(parents=True, exist_ok=True)
            strip = np.hstack([frame.color[..., ::-1] for frame in kept.frames])
            cv2.imwrite(str(options.pictures / f"{source.name}.png"), strip)
        labeler = load_labeler(Remembering(load_segmenter("msmformer")), LabelingSettings())
        for name, given, indices in (
            ("frames folder", episode, range(len(truth))),
            ("folder without pose and actions", without_robot(episode), range(len(truth))),
            ("recording", kept, shown),
        ):
            labels = labeler.label(given)
            ours = [at for at, index in enumerate(indices) if index is not None]
            true = truth[[indices[at] for at in ours]]
            quality = Quality.of(labels.ids[ours], true, labels.unsure[ours])
            print(f"    {name}: {quality}", flush=True)
            totals[name] = totals.get(name, Quality()) + quality
    for name, quality in totals.items():
        print(f"{name}: {quality.details()}")


if __name__ == "__main__":
    main()
