"""Which model is current and which is the best of each network, replayed from the records."""

from collections.abc import Sequence

from jostle.storage.records import ChoiceRecord, ModelRecord


class RegistryState:
    def __init__(self, models: Sequence[ModelRecord], choices: Sequence[ChoiceRecord]) -> None:
        """Replay the models and the choices, both given oldest first."""
        self.rolled_back: set[str] = set()
        self._models = {model.name: model for model in models}
        self._promotion_history: list[tuple[str, bool]] = [(models[0].name, False)]
        """This lists each model that became current, and whether the gate made it so."""
        events: list[ModelRecord | ChoiceRecord] = [*models, *choices]
        # Stable, so a choice follows the model that was newest then, and any earlier choice.
        for event in sorted(events, key=lambda each: getattr(each, "after", each.number)):
            if isinstance(event, ChoiceRecord):
                self._choose(event)
            elif event.promoted:
                self._promotion_history.append((event.name, True))

    @property
    def current(self) -> ModelRecord:
        return self._models[self._promotion_history[-1][0]]

    @property
    def history(self) -> list[str]:
        """List the current model, and then those that rollbacks would lead to."""
        return [name for name, _ in reversed(self._promotion_history)]

    @property
    def can_roll_back(self) -> bool:
        return len(self._promotion_history) > 1

    @property
    def best(self) -> dict[str, ModelRecord]:
        """Find each network's best model: the newest to beat the best before it, or the first."""
        best: dict[str, ModelRecord] = {}
        for model in self._models.values():
            first = model.verdict is None and model.network not in best
            if (first or model.became_best) and model.name not in self.rolled_back:
                best[model.network] = model
        return best

    def _choose(self, choice: ChoiceRecord) -> None:
        if choice.model not in self._models:
            return  # Its folder was deleted.
        if choice.kind == "use":
            self.rolled_back.discard(choice.model)
            self._promotion_history.append((choice.model, False))
        elif self.can_roll_back:
            name, promoted = self._promotion_history.pop()
            if promoted:
                self.rolled_back.add(name)
