"""Each segmenter on real frames and on rendered episodes that it never trained on."""

import argparse

from benchmarks.common import EPISODES, SHARED, triple
from jostle.storage.frames_folder import FramesFolder
from jostle.storage.model_choice import load_segmenter
from jostle.vision.measures import mean_scores, score

SETS = {"mosd": [SHARED / "data/mosd"], "episodes": EPISODES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["depth", "msmformer"])
    for model in parser.parse_args().models:
        segmenter = load_segmenter(model)
        for name, paths in SETS.items():
            scores = []
            for folder in map(FramesFolder, paths):
                for frame, truth in zip(folder.episode().frames, folder.truth(), strict=True):
                    labels = segmenter.segment(frame).labels
                    # mOSD has no label where it has no depth.
                    scores.append(
                        score(labels * (frame.depth > 0) if name == "mosd" else labels, truth)
                    )
            print(f"{model} on {name}: {triple(mean_scores(scores))}", flush=True)


if __name__ == "__main__":
    main()
