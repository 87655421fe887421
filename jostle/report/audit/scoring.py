"""Score the labels and every model against the corrected frames, and keep the result."""

import time
from pathlib import Path

import numpy as np

from jostle.core.arrays import LabelImage
from jostle.core.errors import InputError
from jostle.core.progress import Progress
from jostle.report.audit.corrections import corrections
from jostle.report.audit.sample import MANIFEST, Sampled, usual_folder
from jostle.storage.audits import add_audit, newest_audit
from jostle.storage.records import AuditRecord
from jostle.storage.store import Store, skipping_damage
from jostle.vision.masks import with_mostly_covered
from jostle.vision.metrics import Scores, mean_scores, score


def audit(
    store: Store, folder: Path, sample: dict[str, Sampled], all_checked: bool, progress: Progress
) -> AuditRecord | None:
    """Score the newest labels and each model, and keep the record. None if no frame is done.

    Untouched frames in a file of many count only if the person says that they are `all_checked`.
    """
    found = corrections(folder, _drafts(store, folder, sample), set(sample))
    if not found:
        return None
    done = [(sample[name], found[name].ids) for name in sorted(found)]
    frames = tuple((frame.episode, frame.index) for frame, _ in done)
    unseen = [each for each in found.values() if each.unchanged and each.in_bulk]
    last = newest_audit(store)
    if unseen and not all_checked and not (last and last.frames == frames):
        raise InputError(
            f"{unseen[0].file}: {len(unseen)} of its frames are as the robot drew them; once you "
            "have looked at every one, add --all-checked"
        )
    guesses, sure, sure_episodes = list[Scores](), list[Scores](), list[str]()
    for frame, truth in done:
        labels = store.read_labels(frame.episode, frames=[frame.index])
        ids = labels.ids[0]
        guesses.append(score(ids, truth))
        # What is left of a true object that lies under an unsure one is a sliver, and no miss.
        unsure = with_mostly_covered(labels.unsure[0], ids)
        ours, theirs = ids * ~unsure, truth * ~with_mostly_covered(unsure, truth)
        if ours.any() or theirs.any():
            sure.append(score(ours, theirs))
            sure_episodes.append(frame.episode)
    scores, episodes = _model_scores(store, done, progress), [name for name, _ in frames]
    record = AuditRecord(
        created=time.time(),
        folder=None if folder == usual_folder(store) else str(folder.absolute()),
        frames=frames,
        unchanged=sum(each.unchanged for each in found.values()),
        labels=mean_scores(guesses).as_dict(),
        sure_labels=mean_scores(sure).as_dict() if sure else {},
        models={name: mean_scores(scores[name]).as_dict() for name in scores},
        by_episode={name: _by_episode(scores[name], episodes) for name in scores},
        labels_by_episode={
            "labels": _by_episode(guesses, episodes),
            "sure_labels": _by_episode(sure, sure_episodes),
        },
    )
    add_audit(store, record)
    return record


def _by_episode(scores: list[Scores], episodes: list[str]) -> tuple[float, ...]:
    """Return the mean summary of each episode's frames. `episodes` names each frame's."""
    values, names = np.array([each.summary for each in scores]), np.array(episodes)
    return tuple(float(values[names == name].mean()) for name in np.unique(names))


def _drafts(store: Store, folder: Path, sample: dict[str, Sampled]) -> dict[str, LabelImage]:
    """Return the drafts of the frames that are still in the store, intact and not excluded."""
    drafts, wanted = {}, set(store.episodes()) - store.excluded()
    for name, frame in sample.items():
        with skipping_damage():
            sums = store.record(frame.episode).checksums["color"] if frame.episode in wanted else []
            if sums[frame.index : frame.index + 1] == [frame.color]:
                store.read_frames(frame.episode, [frame.index])
                drafts[name] = frame.draft(store)
    if not drafts:
        raise InputError(f"{folder / MANIFEST}: none of its frames is in use in {store.path}")
    return drafts


def _model_scores(
    store: Store, done: list[tuple[Sampled, LabelImage]], progress: Progress
) -> dict[str, list[Scores]]:
    """Score each model that still has its weights."""
    from jostle.models.segmenter import NetworkSegmenter

    names = [m.name for m in store.models.records() if not store.models.is_discarded(m.name)]
    result = {}
    for name in names:
        with skipping_damage():
            segmenter, scores = NetworkSegmenter.load(store.models.folder(name)), []
            for each, truth in done:
                (frame,) = store.read_frames(each.episode, [each.index])
                scores.append(score(segmenter.segment(frame).labels, truth))
                progress(f"scoring {name}", len(scores) / len(done))
            result[name] = scores
    return result
