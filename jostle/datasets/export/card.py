"""A data set's card: what is in it and how it was made, for programs and for people."""

import json
import time
from collections import Counter
from importlib.metadata import version
from pathlib import Path
from typing import Any, get_args

from jostle.storage.reading import LabeledEpisode
from jostle.storage.records import Split

FILES = "datacard.md", "datacard.json"
_COUNTS = "episodes", "frames", "frames_left_out", "objects"


class Card:
    def __init__(self, format: str, unsure: str, left_out: dict[str, list[str]]) -> None:
        self._format, self._unsure, self.left_out = format, unsure, left_out
        self.splits: dict[Split, Counter[str]] = {split: Counter() for split in get_args(Split)}
        self._episodes: list[dict[str, Any]] = []
        self._settings: list[dict[str, Any]] = []

    def add(self, episode: LabeledEpisode, exported_as: str, objects: list[int | None]) -> None:
        """Add an episode. `objects` has a count for each frame, or None if that was left out."""
        record, labels = episode.record, episode.labels
        kept = [count for count in objects if count is not None]
        numbers = 1, len(kept), len(objects) - len(kept), sum(kept)
        self.splits[record.split].update(counts := dict(zip(_COUNTS, numbers, strict=True)))
        if labels.settings not in self._settings:
            self._settings.append(labels.settings)
        del counts["episodes"]
        self._episodes.append(
            {"name": episode.name, "exported_as": exported_as, "split": record.split}
            | counts
            | {
                "source": record.source,
                "label_version": episode.version,
                "model": labels.model,
                "settings": self._settings.index(labels.settings),
            }
        )

    def total(self, key: str) -> int:
        return sum(counts[key] for counts in self.splits.values())

    def names(self) -> dict[Split, list[str]]:
        return {s: [e["name"] for e in self._episodes if e["split"] == s] for s in self.splits}

    def write(self, folder: Path) -> None:
        facts = {
            "format": self._format,
            "jostle": version("jostle"),
            "created": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
            "labels": "Made by the robot, and not checked by a person.",
            "unsure": self._unsure,
            "counts": {key: self.total(key) for key in _COUNTS},
            "splits": {s: {key: self.splits[s][key] for key in _COUNTS} for s in self.splits},
            "episodes_left_out": self.left_out,
            "settings": self._settings,
            "episodes": self._episodes,
        }
        (folder / FILES[0]).write_text(self._prose(facts), encoding="utf-8")
        with (folder / FILES[1]).open("w") as file:
            json.dump(facts, file, indent=1)

    def _prose(self, facts: dict[str, Any]) -> str:
        """Word the card as Markdown, without episodes' names, which might be taken for markup."""

        def tally(key: str) -> str:
            counts = Counter(each[key] for each in self._episodes)
            return ", ".join(f"{value} ({count})" for value, count in counts.most_common())

        rows = (
            f"| {split} | {' | '.join(map(str, counts.values()))} |\n"
            for split, counts in facts["splits"].items()
        )
        left = {why: len(names) for why, names in self.left_out.items()}
        return (
            f"# Objects on a table, in the format {self._format}\n\n"
            f"Exported by Jostle {facts['jostle']} at {facts['created']}. The labels were worked "
            "out from how objects moved.\nNo person has checked them, so a score against them is "
            "not true accuracy.\n\n"
            "| split | episodes | frames | frames left out | objects |\n|---|---|---|---|---|\n"
            f"{''.join(rows)}\n"
            "The split is by episode, and is the one by which Jostle judges its own models.\n\n"
            f"{self._unsure}\n\n"
            "With the number of episodes in brackets:\n\n"
            f"- Source: {tally('source')}\n"
            f"- Label version: {tally('label_version')}\n"
            f"- The labeller's model: {tally('model')}\n"
            f"- Left out: excluded ({left['excluded']}), not labelled ({left['unlabeled']})\n\n"
            f"`{FILES[1]}` lists each episode, and the labeller's settings.\n"
        )
