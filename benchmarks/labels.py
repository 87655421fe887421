"""The labels against the truth, and how far trusted ones can be trusted."""

import argparse
from dataclasses import replace
from functools import partial

from benchmarks.common import in_parallel
from benchmarks.episodes import Remembering, Source, add_options, own_episodes, shared_episodes
from benchmarks.quality import Quality
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter


def measure(detector: str, source: Source) -> tuple[Quality, Quality]:
    """With the episode's actions, and without."""
    episode, truth = source.read()
    labeler = load_labeler(Remembering(load_segmenter(detector)), LabelingSettings())
    told, untold = map(labeler.label, (episode, replace(episode, actions=())))
    return Quality.of(told.ids, truth, told.unsure), Quality.of(untold.ids, truth, untold.unsure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detector", default="msmformer", help="as `jostle segment --model`")
    add_options(parser)
    options = parser.parse_args()
    for name, sources in (("shared", shared_episodes()), ("own", own_episodes(options))):
        told, untold = zip(*in_parallel(partial(measure, options.detector), sources), strict=True)
        print(f"{len(sources)} {name} episodes: {sum(told, Quality()).details()}")
        print(f"    without actions: {sum(untold, Quality()).details()}", flush=True)


if __name__ == "__main__":
    main()
