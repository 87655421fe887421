"""Settings of training. Imports no torch."""

from pydantic import Field

from jostle.core.settings import Settings


class PretrainSettings(Settings):
    minutes: float = Field(55, gt=0)
    """Of training; rendering the scenes comes on top."""
    steps: int | None = Field(None, ge=1)
    """Stop after this many steps, if that comes before `minutes`."""
    scenes: int = Field(1000, ge=1, le=20_000)
    """Six views each, held in memory: 3.7 MB a scene."""
    learning_rate: float = Field(3e-3, gt=0)
    seed: int = Field(0, ge=0)


class GateSettings(Settings):
    """In points of the mean of Overlap F, Boundary F and %75."""

    least_gain: float = Field(0.1, ge=0)
    """What must be left of the gain after its standard error is taken off."""
    largest_synthetic_loss: float = Field(3.0, ge=0)
    """Counted from the starter's score."""


class FinetuneSettings(Settings):
    minutes: float = Field(10, gt=0)
    """Of training; preparing the data and the gate come on top."""
    steps: int | None = Field(None, ge=1)
    """Stop after this many steps, if that comes before `minutes`."""
    learning_rate: float = Field(5e-4, gt=0)
    synthetic_scenes: int = Field(60, ge=1, le=20_000)
    """Rendered afresh for each job. Half of every batch comes from them."""
    most_frames: int = Field(800, ge=1)
    """Training frames held in memory, 2.8 MB each; a larger store is sampled."""
    most_validation_episodes: int = Field(24, ge=1)
    """The gate uses this many of the newest."""
    seed: int = Field(0, ge=0)
    gate: GateSettings = GateSettings()
