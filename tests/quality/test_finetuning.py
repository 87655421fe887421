"""What a short fine-tuning gains on rendered scenes that the starter finds hard."""

import pytest
import torch

from benchmarks.segmenters import folder_scores
from jostle import load_segmenter
from jostle.core.episode import EpisodeLabels
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.finetune.job import finetune
from jostle.finetune.settings import FinetuneSettings, GateSettings
from jostle.vision.metrics import mean_scores
from tests.quality.pins import pinned

# The second episode of a store is held out for the gate.
STORED = "bench-200", "mat-204", "mat-201", "tote-202"
SCORED = "bench-203", "mat-204", "tote-205"
SETTINGS = FinetuneSettings(
    steps=80,
    minutes=600,
    crops=6,
    synthetic_scenes=4,
    device="cpu",
    precision="float32",
    gate=GateSettings(piles=4, scenes=1),
)


@pytest.fixture
def one_thread():
    """The order in which sums are rounded depends on the number of threads."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.mark.slow
@pytest.mark.usefixtures("one_thread")
def test_a_short_seeded_fine_tuning_keeps_its_gain(shared, store):
    """It trains on true labels, so that a change to the labeller cannot move this figure."""
    scenes = shared / "data/rough/stills"
    for name in STORED:
        folder = FramesFolder(scenes / name)
        truth = folder.truth().astype("uint16")
        store.add_episode(folder.episode(), name)
        store.add_labels(name, EpisodeLabels(truth, truth < 0), "starter", {})
    assert not set(store.usable("train")) & set(SCORED)

    def summary(model):
        segmenter = load_segmenter(store.models.folder(model))
        scores = (folder_scores(segmenter, scenes / name).values() for name in SCORED)
        return mean_scores(each for episode in scores for each in episode).summary

    assert summary(finetune(store, SETTINGS).name) - summary("starter") == pinned(1.1)
