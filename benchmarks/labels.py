"""The labeller against the truth: on the shared episodes, or on the labels in given stores."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import EPISODES, triple
from jostle.labeling.job import label_stored
from jostle.labeling.settings import LabelingSettings
from jostle.storage.importing import import_sources
from jostle.storage.store import Store
from jostle.storage.truth import read_truth
from jostle.vision.masks import with_mostly_covered
from jostle.vision.measures import mean_scores, score


def report(stores: list[Store]) -> None:
    every, sure, unsure = [], [], []
    for store in stores:
        for name in store.labeled():
            labels, truth = store.read_labels(name), read_truth(store, name)
            every += map(score, labels.ids, truth)
            kept = ~np.stack(list(map(with_mostly_covered, labels.unsure, truth)))
            sure += map(score, labels.ids * kept, truth * kept)
            unsure.append(labels.unsure[truth > 0].mean())
    print(f"{len(unsure)} episodes, {len(every)} frames")
    print(f"all pixels: {triple(mean_scores(every))}")
    print(f"sure pixels: {triple(mean_scores(sure))}")
    print(f"objects' pixels that are unsure: {np.mean(unsure):.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stores", nargs="*", type=Path)
    if stores := parser.parse_args().stores:
        report([Store(path) for path in stores])
        return
    with tempfile.TemporaryDirectory() as folder:
        names = import_sources(Path(folder), EPISODES)
        store, began = Store(Path(folder)), time.monotonic()
        label_stored(store, names, LabelingSettings())
        print(f"{(time.monotonic() - began) / len(names):.0f} s an episode")
        report([store])


if __name__ == "__main__":
    main()
