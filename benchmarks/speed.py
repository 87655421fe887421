"""The labeller's time beside SAM 2.1's, and its time and memory on a long episode."""

import argparse
import re
import time
from copy import deepcopy
from functools import partial
from pathlib import Path

from benchmarks.common import in_parallel
from benchmarks.episodes import OUT, Source, first_frames, shared_episodes
from benchmarks.quality import Quality
from benchmarks.sam import load_sam, sam_labels
from jostle.core.episode import Episode
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter

_SHORT, _LONG = 20, 200


def time_both(kept: Path, source: Source) -> tuple[float, float, int]:
    """Our seconds, SAM's, and the frames. In turn, in one process; loading is not timed."""
    labeler, sam = load_labeler(load_segmenter("msmformer"), LabelingSettings()), load_sam()
    episode, truth = source.read()
    began = time.perf_counter()
    labeler.label(episode)
    between = time.perf_counter()
    sam_labels(sam, episode, truth[0], kept)
    return between - began, time.perf_counter() - between, len(truth)


def beside_sam(out: Path) -> None:
    times = in_parallel(partial(time_both, out / "sam"), shared_episodes()[:2])
    ours, theirs, frames = map(sum, zip(*times, strict=True))
    print(f"ours {ours / frames:.2f} s a frame, SAM 2.1 {theirs / frames:.1f} s")
    print(f"{theirs / ours:.0f} times as fast")


def label_long(count: int) -> tuple[int, float, float, Quality]:
    """Frames, seconds, and the process's peak memory in GB, the episode itself included.

    The frames are those of an episode's pushes, played forwards and backwards.
    """
    episode, truth = shared_episodes()[0].read()
    pushes = sum(action.kind == "push" for action in episode.actions)
    order = [pushes - abs(pushes - index % (2 * pushes)) for index in range(count)]
    episode = Episode(tuple(deepcopy(episode.frames[i]) for i in order), tuple(map(str, order)))
    labeler = load_labeler(load_segmenter("msmformer"), LabelingSettings())
    labeler.label(first_frames(episode, 2))
    began = time.perf_counter()
    labels = labeler.label(episode)
    seconds = time.perf_counter() - began
    # Unlike getrusage's, this peak is not handed down from the parent process.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e9
    return len(labels.ids), seconds, peak, Quality.of(labels.ids, truth[order], labels.unsure)


def long_episode() -> None:
    runs = [in_parallel(label_long, [count])[0] for count in (_SHORT, _LONG)]
    for frames, seconds, peak, quality in runs:
        print(f"{frames} frames: {seconds:.1f} s, {peak:.1f} GB; {quality.details()}")
    print(f"{runs[1][1] / runs[0][1]:.1f} times as long", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["sam", "long"])
    parser.add_argument("--out", type=Path, default=OUT)
    options = parser.parse_args()
    if options.only != "long":
        beside_sam(options.out)
    if options.only != "sam":
        long_episode()


if __name__ == "__main__":
    main()
