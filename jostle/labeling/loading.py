"""Build a labeller from the parts that the settings name. Only chosen networks are imported."""

from typing import TYPE_CHECKING

from jostle.core.propagator import Propagator
from jostle.core.segmenter import Segmenter
from jostle.labeling.settings import LabelingSettings
from jostle.models.starters import starter_folder
from jostle.vision.flow import Flow, optical_flow

if TYPE_CHECKING:
    from jostle.labeling.labeler import Labeler


def load_labeler(segmenter: Segmenter, settings: LabelingSettings) -> Labeler:
    from jostle.labeling.labeler import Labeler
    from jostle.models.judges.network import load_judges

    judges = load_judges(settings.judges)
    return Labeler(segmenter, load_propagator(settings), load_flow(settings), judges, settings)


def load_propagator(settings: LabelingSettings) -> Propagator:
    if settings.propagator == "sam2":
        from jostle.models.sam2 import Sam2Propagator

        return Sam2Propagator(settings.sam2)
    from jostle.models.xmem.propagator import XMemPropagator, load_published_xmem, load_xmem

    if settings.xmem == "published":
        return XMemPropagator(load_published_xmem(), settings.memory)
    return XMemPropagator(load_xmem(settings.xmem or starter_folder("xmem")), settings.memory)


def load_flow(settings: LabelingSettings) -> Flow:
    if settings.flow == "raft":
        from jostle.models.raft import load_raft

        return load_raft()
    return optical_flow


def check_parts(settings: LabelingSettings) -> None:
    """Load, and so download, the chosen parts that do not ship with the package."""
    if settings.propagator != "xmem" or settings.xmem is not None:
        load_propagator(settings)
    if settings.flow != "dis":
        load_flow(settings)
    if settings.judges:
        from jostle.models.judges.network import load_judges

        load_judges(settings.judges)
