"""How sure an audit is, in the words that the command and the page share."""

from jostle.core.wording import counted
from jostle.report.intervals import MAX_EPISODES, MIN_EPISODES, Mean
from jostle.storage.records import AuditRecord


def rows(audit: AuditRecord) -> list[tuple[str, dict[str, float], str]]:
    """Return the name, the scores and the summary's interval of the labels and of each model."""
    of_labels = audit.labels_by_episode
    scored = [
        ("labels, best guess", audit.labels, of_labels.get("labels", ())),
        ("labels, where sure", audit.sure_labels, of_labels.get("sure_labels", ())),
        *((name, scores, audit.by_episode.get(name, ())) for name, scores in audit.models.items()),
    ]
    return [(name, scores, _interval(values)) for name, scores, values in scored if scores]


def _interval(by_episode: tuple[float, ...]) -> str:
    if len(by_episode) < MIN_EPISODES:
        return ""
    mean = Mean.of(by_episode)
    return f"{max(mean.value - mean.margin, 0):.1f} to {min(mean.value + mean.margin, 100):.1f}"


def caution(audit: AuditRecord) -> str:
    """Return a warning if the audit has too few episodes for an interval."""
    if audit.episodes >= MIN_EPISODES:
        return ""
    missing = counted(MIN_EPISODES - audit.episodes, "more held-out episode")
    return (
        f"They are of {counted(audit.episodes, 'episode')}: too few to tell how far off these "
        f"scores may be. That takes {missing}."
    )


def more_needed(gain: Mean) -> str:
    if (needed := gain.episodes_needed) is None:
        return f"Even {MAX_EPISODES:,} episodes would hardly tell so small a difference."
    about = "about" if gain.episodes >= MIN_EPISODES else "at least"
    return (
        f"A verdict takes a frame from each of {about} {needed} held-out episodes, which is "
        f"{needed - gain.episodes} more."
    )
