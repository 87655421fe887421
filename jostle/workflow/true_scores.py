"""Score models against the simulator's truth, on piles that no store holds."""

from collections.abc import Sequence

import numpy as np

from jostle.collector.settings import CollectorSettings
from jostle.core.arrays import LabelImage
from jostle.core.frame import Frame
from jostle.core.progress import Progress, silent
from jostle.models.segmenter import NetworkSegmenter
from jostle.sim.cell import simulated_cell
from jostle.storage.store import Store
from jostle.vision.metrics import Scores, score

_NEVER_AN_ATTEMPT = 2**20
"""The collector seeds a scene with (seed, episode, attempt), so these scenes are never its own."""


def new_pile(settings: CollectorSettings, index: int) -> tuple[Frame, LabelImage]:
    """Return a new pile as the robot would first see it, and its true ids."""
    rng = np.random.default_rng((settings.seed, index, _NEVER_AN_ATTEMPT))
    with simulated_cell(settings.sim, settings.robot.over_table(), rng) as cell:
        return cell.camera.capture(), cell.camera.truth[0]


def true_scores(
    store: Store,
    models: Sequence[str],
    settings: CollectorSettings,
    piles: int,
    progress: Progress = silent,
) -> dict[str, list[Scores]]:
    """Return each model's scores on one frame of each new pile."""
    segmenters = {name: NetworkSegmenter.load(store.models.folder(name)) for name in models}
    scores: dict[str, list[Scores]] = {name: [] for name in models}
    for index in range(piles):
        frame, truth = new_pile(settings, index)
        for name, segmenter in segmenters.items():
            scores[name].append(score(segmenter.segment(frame).labels, truth))
        progress("scoring against the truth", (index + 1) / piles)
    return scores
