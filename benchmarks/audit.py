"""How often an audit gives a verdict, and the wrong one.

The differences between two real segmenters on mOSD's frames are moved to a known mean, and audits
are drawn from them. Each frame is another scene, and so stands for an episode.
"""

from collections import Counter

import numpy as np

from benchmarks.segmenters import mosd_scores
from jostle import load_segmenter
from jostle.report.intervals import Mean

DRAWS = 2000


def main() -> None:
    old, new = (
        np.array([each.summary for each in mosd_scores(load_segmenter(name)).values()])
        for name in ("maskrcnn", "msmformer")
    )
    differences, rng = new - old - np.mean(new - old), np.random.default_rng(0)
    print(f"The difference has a standard deviation of {differences.std():.1f} points.")
    print("true gain, episodes: better, worse")
    for gain in (0, 5):
        for episodes in (2, 3, 6, 10, 20, 40):
            audits = (gain + rng.choice(differences, (DRAWS, episodes))).tolist()
            ours = Counter(Mean.of(each).verdict for each in audits)
            better, worse = ours["better"] / DRAWS, ours["worse"] / DRAWS
            print(f"{gain:+}, {episodes:2}: {better:.1%}, {worse:.1%}")


if __name__ == "__main__":
    main()
