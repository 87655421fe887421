"""Score the labels and every model against the corrected frames, and keep the result."""

import time
from pathlib import Path

from jostle.core.arrays import LabelImage
from jostle.core.errors import InputError
from jostle.core.progress import Progress
from jostle.report.audit.corrections import corrections
from jostle.report.audit.sample import MANIFEST, Sampled, draft_checksum, usual_folder
from jostle.storage import images
from jostle.storage.audits import add_audit
from jostle.storage.records import AuditRecord
from jostle.storage.store import Store, skipping_damage
from jostle.vision.masks import with_mostly_covered
from jostle.vision.measures import Scores, mean_scores, score


def audit(
    store: Store, folder: Path, sample: dict[str, Sampled], progress: Progress
) -> AuditRecord | None:
    """None if no frame is done yet. The labels are the newest, whichever were drafted."""
    _check_source(store, folder, sample)
    done: list[tuple[Sampled, LabelImage]] = []
    guesses, sure = list[Scores](), list[Scores]()
    for name, file, truth in corrections(folder, sample):
        frame = sample[name]
        labels = store.read_labels(frame.episode, frames=[frame.index])
        ids = labels.ids[0]
        images.check_size(file, truth, folder / "images" / f"{name}.png", ids.shape)
        done.append((frame, truth))
        guesses.append(score(ids, truth))
        # What is left of a true object that lies under an unsure one is a sliver, and no miss.
        unsure = with_mostly_covered(labels.unsure[0], ids)
        ours, theirs = ids * ~unsure, truth * ~with_mostly_covered(unsure, truth)
        if ours.any() or theirs.any():
            sure.append(score(ours, theirs))
    if not done:
        return None
    record = AuditRecord(
        created=time.time(),
        folder=None if folder == usual_folder(store) else str(folder.absolute()),
        frames=tuple((frame.episode, frame.index) for frame, _ in done),
        unchanged=sum(draft_checksum(truth) == frame.draft for frame, truth in done),
        labels=mean_scores(guesses).as_dict(),
        sure_labels=mean_scores(sure).as_dict() if sure else {},
        models=_model_scores(store, done, progress),
    )
    add_audit(store, record)
    return record


def _check_source(store: Store, folder: Path, sample: dict[str, Sampled]) -> None:
    episodes = set(store.episodes())
    for frame in sample.values():
        sums = store.record(frame.episode).checksums["color"] if frame.episode in episodes else []
        if sums[frame.index : frame.index + 1] != [frame.color]:
            raise InputError(
                f"{folder / MANIFEST}: its frame of {frame.episode!r} is not in {store.path}"
            )


def _model_scores(
    store: Store, done: list[tuple[Sampled, LabelImage]], progress: Progress
) -> dict[str, dict[str, float]]:
    """Of each model that still has its weights."""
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
            result[name] = mean_scores(scores).as_dict()
    return result
