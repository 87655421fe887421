"""The quality of the labels against the pushes made, for our policy and for random pushes.

Both start from the same piles. Each episode is cut off after so many pushes, before any grasp, and
labelled as if it had ended there.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import in_parallel
from benchmarks.episodes import Remembering, Source, add_options, first_frames, own_episodes
from benchmarks.quality import Quality
from jostle.labeling.loading import load_labeler
from jostle.labeling.settings import LabelingSettings
from jostle.storage.models.loading import load_segmenter

BUDGETS = (0, 1, 2, 3, 4, 6, 8, 12)
METRICS = {
    "Overlap F": (lambda quality: quality.scores.overlap_f, 97),
    "Boundary F": (lambda quality: quality.scores.boundary_f, 95),
    "%75": (lambda quality: quality.scores.pct75, 95),
    "Trusted cover, %": (lambda quality: quality.cover, 85),
}
"""Each with its target."""

Curve = list[tuple[float, Quality]]


def measure(source: Source) -> Curve:
    """For each budget: the pushes made, and the labels' quality."""
    episode, truth = source.read()
    labeler = load_labeler(Remembering(load_segmenter("msmformer")), LabelingSettings())
    made = [min(budget, sum(a.kind == "push" for a in episode.actions)) for budget in BUDGETS]
    found = {}
    for pushes in set(made):
        labels = labeler.label(first_frames(episode, pushes + 1))
        found[pushes] = Quality.of(labels.ids, truth[: pushes + 1], labels.unsure)
    return [(pushes, found[pushes]) for pushes in made]


def mean_curve(curves: list[Curve]) -> Curve:
    return [
        (float(np.mean([pushes for pushes, _ in points])), sum((q for _, q in points), Quality()))
        for points in zip(*curves, strict=True)
    ]


def plot(curves: dict[str, Curve], file: Path) -> None:
    figure = Figure((11, 2.9), layout="constrained")
    panels = figure.subplots(1, len(METRICS))
    for axes, (title, (value, target)) in zip(panels, METRICS.items(), strict=True):
        for name, curve in curves.items():
            axes.plot([n for n, _ in curve], [value(q) for _, q in curve], "o-", ms=3, label=name)
        axes.axhline(target, color="grey", linestyle=":", label="target")
        axes.set(title=title, xlabel="mean pushes a scene", xticks=range(0, BUDGETS[-1] + 1, 4))
    panels[0].legend(loc="lower right")
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    options = parser.parse_args()
    sets = {
        "ours": own_episodes(options),
        "random": own_episodes(options, "policy=random", f"pushes={BUDGETS[-1]}", "grasps=0"),
    }
    curves = {name: mean_curve(in_parallel(measure, sources)) for name, sources in sets.items()}
    for name, curve in curves.items():
        for pushes, quality in curve:
            print(f"{name}, {pushes:.1f} pushes: {quality.details()}")
    plot(curves, options.out / "pushes.png")
    print(f"plot: {options.out / 'pushes.png'}")


if __name__ == "__main__":
    main()
