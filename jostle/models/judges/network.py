"""The labeller's judges, which are fitted, saved and loaded together."""

from pathlib import Path
from typing import Literal

from pydantic import Field
from torch import nn

from jostle.core.files import read_json
from jostle.core.settings import Settings
from jostle.models.folder import load_weights
from jostle.models.judges.graph_judge import GraphJudge
from jostle.models.judges.layers import SetJudge
from jostle.models.starters import CONFIG, WEIGHTS, starter_folder


class JudgesConfig(Settings):
    network: Literal["labeler"] = "labeler"
    width: int = Field(32, ge=8, le=1024)
    rounds: int = Field(3, ge=1, le=16)
    """A graph network passes messages this many times."""


class Judges(nn.Module):
    """Each judge takes as many features as `jostle.tracking` measures for it."""

    def __init__(self, config: JudgesConfig) -> None:
        super().__init__()
        self.config, wide = config, 2 * config.width
        self.motion = SetJudge(39, wide, 2)
        """Does a hypothesis take a superpixel where it went, and does it keep it on its object?"""
        self.affinity = GraphJudge((12, 13, 12, 17), config.width, config.rounds)
        """Which superpixels show an object, and which show the same one?"""
        self.merge = GraphJudge((15 + config.width, 13, 23, 55), config.width, config.rounds)
        """The same, of the cores: the clusters that the affinity judge is sure of."""
        self.link = SetJudge(22, wide, 1)
        """Does a region continue a tracklet?"""
        self.mask = SetJudge(24, config.width, 3)
        """Does a region show an object, is it more than a scrap of one, and does it match one?"""


def load_judges(folder: Path | None = None) -> Judges:
    """Load these judges, or the starter's, for the CPU. They are too small to gain from a GPU."""
    folder = folder or starter_folder("labeler")
    judges = Judges(read_json(folder / CONFIG, JudgesConfig))
    load_weights(judges, folder / WEIGHTS)
    return judges.cpu().requires_grad_(False)
