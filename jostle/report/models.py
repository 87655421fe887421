"""The store's models, as the night changed them."""

from dataclasses import dataclass
from typing import Self

from jostle.report.intervals import Mean
from jostle.storage.audits import newest_audit
from jostle.storage.models.state import RegistryState
from jostle.storage.records import AuditRecord, ModelRecord
from jostle.storage.store import Store


@dataclass(frozen=True)
class Models:
    records: list[ModelRecord]
    registry: RegistryState
    before: ModelRecord
    """This model was current when the night began."""
    candidates: list[ModelRecord]
    audit: AuditRecord | None

    @classmethod
    def since(cls, store: Store, began: float) -> Self:
        choices, records = store.models.choices(), store.models.records()
        old = [record for record in records if record.created < began or not record.number]
        before = RegistryState(old, [choice for choice in choices if choice.created < began])
        candidates = [record for record in records if record.verdict and record.created >= began]
        now = RegistryState(records, choices)
        return cls(records, now, before.current, candidates, newest_audit(store))

    @property
    def current(self) -> ModelRecord:
        return self.registry.current

    def true_gain(self, other: str, comparisons: int = 1) -> Mean | None:
        """Return the current model's gain over another, if the audit has scored both."""
        scores = self.audit.by_episode if self.audit else {}
        if not {other, self.current.name} <= scores.keys():
            return None
        pairs = zip(scores[self.current.name], scores[other], strict=True)
        return Mean.of([new - old for new, old in pairs], comparisons)

    def pair(self, store: Store) -> tuple[str, str] | None:
        """Return the old and the new model that are most worth seeing side by side."""
        current = self.current.name
        if self.before.name != current:
            return self.before.name, current
        refused = [m.name for m in self.candidates if not store.models.is_discarded(m.name)]
        if refused:
            return current, refused[-1]
        return next(((name, current) for name in self.registry.history if name != current), None)

    def state(self, model: ModelRecord) -> str:
        if model.name == self.current.name:
            return "current"
        if model.name in self.registry.rolled_back:
            return "rolled back"
        if model.verdict is None:
            return "from outside" if model.number else "came with Jostle"
        return "promoted" if model.promoted else "refused"
