"""What each part of the labeller earns, beside the published method and SAM 2.1."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import in_parallel
from benchmarks.episodes import Remembering, Source, add_options, own_episodes, shared_episodes
from benchmarks.paper import paper_labels
from benchmarks.quality import Quality
from benchmarks.sam import kept_sam_labels
from jostle.core.episode import Episode, EpisodeLabels
from jostle.labeling.labeler import Labeler
from jostle.labeling.loading import load_labeler
from jostle.labeling.preprocessing import Shot
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter


def measure(detector: str, source: Source) -> dict[str, Quality]:
    episode, truth = source.read()
    ours = load_labeler(Remembering(load_segmenter(detector)), LabelingSettings())
    detections = [ours.segmenter.segment(frame).labels for frame in episode.frames]
    shots = ours.look(episode)
    flowless = replace(ours, flow=None)
    history, without_flow = ours.follow(episode, shots), flowless.follow(episode, shots)
    published = paper_labels(episode, detections, ours.propagator, ours.flow)
    labels = {
        "ours": ours.conclude(episode, shots, history),
        "without flow": flowless.conclude(episode, shots, without_flow),
        "without XMem": replace(ours, propagator=None).conclude(episode, shots, history),
        "without either": replace(flowless, propagator=None).conclude(episode, shots, without_flow),
        "without depth evidence": without_depth(ours, episode, shots),
    }
    return {
        "the segmenter alone": Quality.of(np.stack(detections), truth),
        "the paper's method": Quality.of(published, truth),
    } | {name: Quality.of(each.ids, truth, each.unsure) for name, each in labels.items()}


def without_depth(labeler: Labeler, episode: Episode, shots: list[Shot]) -> EpisodeLabels:
    """The two networks keep their depth. All else sees everything lie flat on the table."""
    flat = {
        replace(shot.frame, depth=shot.table.depth(shot.frame)): episode.frames[shot.index]
        for shot in shots
    }

    class Seeing:
        def segment(self, frame):
            return labeler.segmenter.segment(flat[frame])

    blind = replace(labeler, segmenter=Seeing()).look(replace(episode, frames=tuple(flat)))
    assert len(blind) == len(episode.frames)
    whole = [replace(shot, frame=real.frame) for shot, real in zip(blind, shots, strict=True)]
    return labeler.conclude(episode, whole, labeler.follow(episode, blind))


def measure_sam(kept: Path, source: Source) -> Quality:
    episode, truth = source.read()
    return Quality.of(kept_sam_labels(episode, truth[0], kept), truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detector", default="msmformer", help="as `jostle segment --model`")
    parser.add_argument("--sam-episodes", type=int, default=0, help="how many of our own")
    add_options(parser)
    options = parser.parse_args()
    shared, own = shared_episodes(), own_episodes(options)
    sources = shared + own
    rows = in_parallel(partial(measure, options.detector), sources)
    results = dict(zip(sources, rows, strict=True))
    for name, some, with_sam in (
        ("own", own, False),
        ("shared", shared, True),
        ("own", own[: options.sam_episodes], True),
    ):
        if not some:
            continue
        print(f"{len(some)} {name} episodes")
        for method in rows[0]:
            print(f"  {method}: {sum((results[s][method] for s in some), Quality()).details()}")
        if with_sam:
            each = in_parallel(partial(measure_sam, options.out / "sam"), some)
            print(f"  SAM 2.1 from one true frame: {sum(each, Quality()).details()}", flush=True)


if __name__ == "__main__":
    main()
