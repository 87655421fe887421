"""The labels against the truth, how far trusted ones can be trusted, and their calibration."""

import argparse
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.common import in_parallel
from benchmarks.episodes import Source, add_options, own_episodes, rough_episodes, shared_episodes
from benchmarks.quality import Quality
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter


def measure(detector: str, source: Source) -> Quality:
    episode, truth = source.read()
    labeler = load_labeler(load_segmenter(detector), LabelingSettings())
    return Quality.of_labels(labeler.label(episode), truth)


def plot(quality: Quality, file: Path) -> None:
    """Draw a reliability diagram. A dot's area is in proportion to its number of masks."""
    confidence, right, counts = quality.reliability().T
    figure = Figure((4.2, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot((0, 1), (0, 1), ":", color="grey")
    axes.plot(confidence, right)
    axes.scatter(confidence, right, 1000 * counts / counts.sum(), alpha=0.6)
    title = f"{counts.sum():,.0f} masks, calibration error {quality.calibration_error:.3f}"
    axes.set(xlabel="confidence", ylabel="share with an IoU of at least 0.75", title=title)
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--detector", default="msmformer", help="as `jostle segment --model`")
    add_options(parser)
    options = parser.parse_args()
    sets = {f"rough/{kind}": rough_episodes(kind) for kind in ("stills", "video")}
    sets |= {"shared": shared_episodes(), "own": own_episodes(options)}
    total = Quality()
    for name, sources in sets.items():
        if sources:
            quality = sum(in_parallel(partial(measure, options.detector), sources), Quality())
            print(f"{len(sources)} {name} episodes: {quality.details()}", flush=True)
            total += quality
    plot(total, options.out / "calibration.png")
    print(f"all: {total.details()}\nplot: {options.out / 'calibration.png'}")


if __name__ == "__main__":
    main()
