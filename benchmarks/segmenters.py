"""Each segmenter on real frames and on rendered episodes that it never trained on."""

import argparse
from pathlib import Path

from benchmarks.common import EPISODES, SHARED, in_parallel, triple
from jostle import load_segmenter
from jostle.core.segmenter import Segmenter
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.vision.metrics import Scores, mean_scores, score

STILLS = ("hots", "ocid", "shelves")
"""Other people's labelled frames, in `data/real/stills`."""
_RESERVED = "table_7_"
"""These frames of HOTS are kept unseen, for a final test."""


def folder_scores(segmenter: Segmenter, path: Path) -> dict[str, Scores]:
    """Score the segmenter on each frame of a labelled frames folder, by the frame's name."""
    folder, scores = FramesFolder(path), {}
    for name, truth in zip(folder.names, folder.truth(), strict=True):
        if name.startswith(_RESERVED):
            continue
        frame = folder.frame(name)
        labels = segmenter.segment(frame).labels
        if path.name == "mosd":  # It has no label where it has no depth.
            labels = labels * (frame.depth > 0)
        scores[name] = score(labels, truth)
    return scores


def mosd_scores(segmenter: Segmenter) -> dict[str, Scores]:
    return folder_scores(segmenter, SHARED / "data/mosd")


def measure(model: str) -> str:
    segmenter = load_segmenter(model.removesuffix("+zoom"), zoom=model.endswith("+zoom"))
    real = mosd_scores(segmenter)
    rendered = [each for path in EPISODES for each in folder_scores(segmenter, path).values()]
    sets = {
        "mosd": real.values(),
        "its test frames": [real[name] for name in real if name.startswith("test")],
        "episodes": rendered,
    }
    for name in STILLS:
        sets[name] = folder_scores(segmenter, SHARED / "data/real/stills" / name).values()
    return f"{model}: " + "; ".join(f"{name} {triple(mean_scores(sets[name]))}" for name in sets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["depth", "msmformer", "msmformer+zoom", "maskrcnn"]
    parser.add_argument("models", nargs="*", default=default)
    print("\n".join(in_parallel(measure, parser.parse_args().models)))


if __name__ == "__main__":
    main()
