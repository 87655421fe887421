"""What each part of the labeller earns, beside the published method and SAM 2.1."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import in_parallel
from benchmarks.episodes import OUT, Remembering, Source, rough_episodes
from benchmarks.paper import paper_labels
from benchmarks.quality import Quality
from benchmarks.sam import kept_sam_labels
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter


def measure(detector: str, source: Source) -> dict[str, Quality]:
    episode, truth = source.read()
    ours = load_labeler(Remembering(load_segmenter(detector)), LabelingSettings())
    detections = [ours.segmenter.segment(frame).labels for frame in episode.frames]
    published = paper_labels(episode, detections, ours.propagator, ours.flow)
    labelers = {
        "ours": ours,
        "without flow": replace(ours, flow=None),
        "without XMem": replace(ours, propagator=None),
        "without either": replace(ours, flow=None, propagator=None),
    }
    return {
        "the segmenter alone": Quality.of(np.stack(detections), truth),
        "the paper's method": Quality.of(published, truth),
    } | {name: Quality.of_labels(each.label(episode), truth) for name, each in labelers.items()}


def measure_sam(kept: Path, source: Source) -> Quality:
    episode, truth = source.read()
    return Quality.of(kept_sam_labels(episode, truth[0], kept), truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detector", default="msmformer", help="as `jostle segment --model`")
    parser.add_argument("--sam", action="store_true", help="SAM takes minutes an episode")
    parser.add_argument("--data", choices=["stills", "video"], default="stills")
    parser.add_argument("--out", type=Path, default=OUT)
    options = parser.parse_args()
    sources = rough_episodes(options.data)
    rows = in_parallel(partial(measure, options.detector), sources)
    for method in rows[0]:
        print(f"{method}: {sum((row[method] for row in rows), Quality()).details()}", flush=True)
    if options.sam:
        each = in_parallel(partial(measure_sam, options.out / "sam"), sources)
        print(f"SAM 2.1 from one true frame: {sum(each, Quality()).details()}")


if __name__ == "__main__":
    main()
