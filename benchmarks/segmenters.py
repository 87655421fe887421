"""Each segmenter on real frames, and on rendered ones that it never trained on."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import EPISODES, SHARED, in_parallel, triple
from jostle.core.segmenter import Segmenter
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.storage.models.loading import load_segmenter
from jostle.vision.masks import shares
from jostle.vision.metrics import Scores, mean_scores, score

_DATA = SHARED / "data"
_STILLS = "hots", "ocid", "shelves", "tote-arc2017"
_FAULTS = (
    *("bin", "two-levels", "low-camera", "black-objects"),
    *("clear-bottle", "upside-down", "smooth-depth"),
)
_RESERVED = "table_7_"
"""These frames of HOTS are for a final test, and are scored only when asked for."""


def folder_scores(segmenter: Segmenter, path: Path, reserved: bool = False) -> dict[str, Scores]:
    """Score the segmenter on each frame of a labelled frames folder, by the frame's name."""
    folder, scores = FramesFolder(path), {}
    for name, truth in zip(folder.names, folder.truth(), strict=True):
        if name.startswith(_RESERVED) != reserved:
            continue
        frame = folder.frame(name)
        labels = segmenter.segment(frame).labels
        if path.name == "mosd":  # It has no label where it has no depth.
            labels = labels * (frame.depth > 0)
        scores[name] = score(labels, truth)
    return scores


def mosd_scores(segmenter: Segmenter) -> dict[str, Scores]:
    return folder_scores(segmenter, _DATA / "mosd")


def glass_found(segmenter: Segmenter) -> float:
    """Give the percentage of the glass's pixels that are in masks that lie mostly on glass."""
    folder, found = FramesFolder(_DATA / "real/stills/glass"), []
    for name, glass in zip(folder.names, folder.truth() > 0, strict=True):
        labels = segmenter.segment(folder.frame(name)).labels
        found.append(((labels > 0) & (shares(labels, glass) > 0.5)[labels])[glass])
    return 100 * float(np.concatenate(found).mean())


def measure(model: str, reserved: bool) -> str:
    segmenter = load_segmenter(model.removesuffix("+zoom"), zoom=model.endswith("+zoom"))
    sets = {"mosd": [_DATA / "mosd"], "episodes": EPISODES}
    sets["rough"] = sorted((_DATA / "rough/stills").iterdir())
    sets |= {name: [_DATA / "real/stills" / name] for name in _STILLS}
    sets |= {name: [_DATA / "faults" / name] for name in _FAULTS}
    lines = [model]
    for name, paths in sets.items():
        scores = (each for path in paths for each in folder_scores(segmenter, path).values())
        lines.append(f"{name}: {triple(mean_scores(scores))}")
    if reserved:
        scores = folder_scores(segmenter, *sets["hots"], reserved=True).values()
        lines.append(f"hots, reserved: {triple(mean_scores(scores))}")
    return "\n  ".join([*lines, f"glass: {glass_found(segmenter):.0f}% found"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["depth", "msmformer", "msmformer+zoom", "maskrcnn"]
    parser.add_argument("models", nargs="*", default=default)
    parser.add_argument("--reserved", action="store_true", help="Score HOTS's reserved frames too.")
    arguments = parser.parse_args()
    print("\n".join(in_parallel(partial(measure, reserved=arguments.reserved), arguments.models)))


if __name__ == "__main__":
    main()
