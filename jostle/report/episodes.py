"""What the report knows of each episode without reading its images."""

from dataclasses import dataclass

from jostle.core.episode import OUTSIDE_WORKSPACE, Instance
from jostle.core.errors import StoreError
from jostle.storage.exclusions import exclusion
from jostle.storage.records import EpisodeRecord
from jostle.storage.store import Store

VERY_DOUBTFUL = 0.5


@dataclass(frozen=True)
class Row:
    name: str
    record: EpisodeRecord
    version: int | None
    """This is the version of the episode's newest labels."""
    labeled_at: float | None
    instances: tuple[Instance, ...]
    excluded: str | None
    """An excluded episode has a reason, which may be empty. The others have None."""

    @property
    def doubt(self) -> float | None:
        """Doubt is 1 less the mean confidence of the objects, spare ones aside; 1 with none."""
        if self.version is None:
            return None
        own = [each.confidence for each in self.instances if each.reason != OUTSIDE_WORKSPACE]
        return 1 - sum(own) / len(own) if own else 1.0


def read_rows(store: Store) -> tuple[list[Row], dict[str, str]]:
    """Return the episodes, oldest first, and the error of each whose records are damaged."""
    rows, damaged, excluded = [], {}, store.excluded()
    splits = store.splits()
    for name in store.episodes():
        try:
            version = max(store.label_versions(name), default=None)
            labels = store.labels_record(name, version) if version else None
            reason = (exclusion(store, name).reason or "") if name in excluded else None
            made, instances = (labels.created, labels.instances) if labels else (None, ())
            record = store.record(name).in_split(splits.get(name))
            rows.append(Row(name, record, version, made, instances, reason))
        except StoreError as error:
            damaged[name] = str(error)
    return sorted(rows, key=lambda row: row.record.number), damaged


def most_doubtful_first(rows: list[Row]) -> list[Row]:
    """Sort by doubt, then the unlabelled, and last the excluded: those have been dealt with."""
    return sorted(
        rows, key=lambda row: (row.excluded is not None, row.doubt is None, -(row.doubt or 0))
    )
