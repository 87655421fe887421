"""Each segmenter on real frames and on rendered episodes that it never trained on."""

import argparse

from benchmarks.common import EPISODES, SHARED, in_parallel, triple
from jostle import load_segmenter
from jostle.core.segmenter import Segmenter
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.vision.metrics import Scores, mean_scores, score


def mosd_scores(segmenter: Segmenter) -> dict[str, Scores]:
    """By frame. mOSD has no label where it has no depth."""
    folder = FramesFolder(SHARED / "data/mosd")
    frames = zip(folder.names, folder.episode().frames, folder.truth(), strict=True)
    return {
        name: score(segmenter.segment(frame).labels * (frame.depth > 0), truth)
        for name, frame, truth in frames
    }


def measure(model: str) -> str:
    segmenter = load_segmenter(model.removesuffix("+zoom"), zoom=model.endswith("+zoom"))
    real = mosd_scores(segmenter)
    rendered = [
        score(segmenter.segment(frame).labels, truth)
        for folder in map(FramesFolder, EPISODES)
        for frame, truth in zip(folder.episode().frames, folder.truth(), strict=True)
    ]
    sets = {
        "mosd": real.values(),
        "its test frames": [real[name] for name in real if name.startswith("test")],
        "episodes": rendered,
    }
    return f"{model}: " + "; ".join(f"{name} {triple(mean_scores(sets[name]))}" for name in sets)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ["depth", "msmformer", "msmformer+zoom", "maskrcnn"]
    parser.add_argument("models", nargs="*", default=default)
    print("\n".join(in_parallel(measure, parser.parse_args().models)))


if __name__ == "__main__":
    main()
