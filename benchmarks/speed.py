"""The labeller's time beside SAM 2.1's, and its time and memory on a long video."""

import argparse
import re
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.common import in_parallel
from benchmarks.episodes import Source, first_frames, rough_episodes, shared_episodes
from benchmarks.quality import Quality
from benchmarks.sam import load_sam, sam_labels
from jostle.core.episode import Episode
from jostle.core.frame import Frame
from jostle.core.sequences import mapped
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter

_SHORT, _LONG = 300, 3000


def time_both(count: int, source: Source) -> tuple[float, float]:
    """Our seconds a frame, and SAM's over the first `count`. In turn; loading is not timed."""
    labeler, sam = load_labeler(load_segmenter("msmformer"), LabelingSettings()), load_sam()
    episode, truth = source.read()
    labeler.label(first_frames(episode, 2))
    began = time.perf_counter()
    labeler.label(episode)
    between = time.perf_counter()
    sam_labels(sam, first_frames(episode, count), truth[0])
    return (between - began) / len(truth), (time.perf_counter() - between) / count


def beside_sam(count: int) -> None:
    ours, theirs = np.mean(in_parallel(partial(time_both, count), shared_episodes()[:2]), axis=0)
    print(f"ours {ours:.2f} s a frame, SAM 2.1 {theirs:.1f} s")
    print(f"{theirs / ours:.0f} times as fast")


def label_long(hold: int, count: int) -> tuple[float, float, Quality]:
    """Seconds, the process's peak memory in GB, and the quality of every tenth frame.

    A rough video is played forwards and backwards. Each frame is held for `hold`, with new grain.
    """
    episode, truth = rough_episodes("video")[0].read()
    last = len(truth) - 1
    order = [last - abs(last - index // hold % (2 * last)) for index in range(count)]
    grains = np.random.default_rng(0).integers(3, size=(7, *truth.shape[1:], 3), dtype=np.uint8)

    def frame(index: int) -> Frame:
        own = episode.frames[order[index]]
        return replace(own, color=cv2.add(own.color, grains[index % len(grains)]))

    labeler = load_labeler(load_segmenter("msmformer"), LabelingSettings())
    labeler.label(first_frames(episode, 2))
    began, quality, scoring = time.process_time(), Quality(), 0.0
    labels = labeler.stream(Episode(mapped(frame, range(count)), tuple(map(str, range(count)))))
    for index, (ids, unsure) in enumerate(labels.frames()):
        if index % 10 == 9:
            scoring -= time.process_time()
            quality += Quality.of(ids[None], truth[[order[index]]], unsure[None])
            scoring += time.process_time()
    seconds = time.process_time() - began - scoring
    # Unlike getrusage's, this peak is not handed down from the parent process.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9
    return seconds, peak, quality


def long_video(hold: int) -> None:
    runs = [in_parallel(partial(label_long, hold), [count])[0] for count in (_SHORT, _LONG)]
    for frames, (seconds, peak, quality) in zip((_SHORT, _LONG), runs, strict=True):
        print(f"{frames} frames: {seconds:.1f} s, {peak:.1f} GB; {quality}")
    print(f"{runs[1][0] / runs[0][0]:.1f} times as long", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sam", "long"])
    parser.add_argument("--hold", type=int, default=10, help="with 1, every frame is a key frame")
    parser.add_argument("--sam-frames", type=int, default=13, help="of each episode")
    options = parser.parse_args()
    if options.only != "long":
        beside_sam(options.sam_frames)
    if options.only != "sam":
        long_video(options.hold)


if __name__ == "__main__":
    main()
