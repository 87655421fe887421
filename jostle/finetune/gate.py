"""A candidate is promoted only if it beats the current model on held-out episodes."""

from collections.abc import Sequence

import numpy as np

from jostle.core.progress import Progress
from jostle.core.segmenter import Segmenter
from jostle.finetune.checks import synthetic_scores
from jostle.finetune.settings import GateSettings
from jostle.models.msmformer.segmenter import MSMFormerSegmenter
from jostle.storage.records import Verdict
from jostle.storage.registry import STARTER
from jostle.storage.store import Store, skipping_damage
from jostle.vision.masks import with_mostly_covered
from jostle.vision.measures import Scores, mean_scores, score

_FRAMES_AN_EPISODE = 12
_LEAST_SPREAD = 0.3
"""Points by which gains are taken to differ between episodes, however alike a few of them are."""


def judge(
    store: Store,
    episodes: Sequence[str],
    against: str,
    candidate: Segmenter,
    settings: GateSettings,
    progress: Progress,
) -> Verdict:
    current, scored = _load(store, against), {}
    for done, name in enumerate(episodes, start=1):
        with skipping_damage():
            if pair := episode_scores(store, name, (current, candidate)):
                scored[name] = pair
        progress("judging", done / len(episodes))
    progress("checking on synthetic scenes", 0)
    # Against the starter, or each promotion could forget a little more than the one before.
    synthetic = synthetic_scores(_load(store, STARTER)), synthetic_scores(candidate)
    gains = [new.summary - old.summary for old, new in scored.values()]
    gain, noise = gain_and_noise(gains)
    promoted, reason = decide(gains, synthetic[0].summary - synthetic[1].summary, settings)
    old, new = (
        mean_scores(pair[side] for pair in scored.values()).as_dict() if scored else {}
        for side in (0, 1)
    )
    return Verdict(
        promoted=promoted,
        reason=reason,
        against=against,
        episodes=tuple(scored),
        gain=gain,
        noise=noise,
        current=old,
        candidate=new,
        synthetic_starter=synthetic[0].as_dict(),
        synthetic_candidate=synthetic[1].as_dict(),
    )


def _load(store: Store, name: str) -> Segmenter:
    return MSMFormerSegmenter.load(store.models.folder(name))


def gain_and_noise(gains: Sequence[float]) -> tuple[float, float]:
    """The mean and its standard error. An episode is one sample: its frames are much alike."""
    if not gains:
        return 0.0, 0.0
    # One episode says nothing of the spread, so assume a wide one.
    spread = max(float(np.std(gains, ddof=1)), _LEAST_SPREAD) if len(gains) > 1 else 2.0
    return float(np.mean(gains)), spread / len(gains) ** 0.5


def decide(
    gains: Sequence[float], synthetic_loss: float, settings: GateSettings
) -> tuple[bool, str]:
    """Whether to promote, and why, from the gain on each held-out episode."""
    if not gains:
        return False, "the held-out episodes have no trusted labels to judge by"
    gain, noise = gain_and_noise(gains)
    found = f"{gain:+.1f} points (noise {noise:.1f}) on {len(gains)} held-out episode"
    found += "s" * (len(gains) > 1)
    if not gain - noise > settings.least_gain:
        return False, f"{found} is no clear gain"
    if not synthetic_loss <= settings.largest_synthetic_loss:
        return False, f"{found}, but it lost {synthetic_loss:.1f} on synthetic scenes"
    return True, found


def episode_scores(store: Store, name: str, segmenters: Sequence[Segmenter]) -> list[Scores]:
    """Each segmenter against the episode's labels, where those are sure. Empty if none are."""
    count = len(store.record(name).frame_names)
    chosen = np.unique(np.linspace(0, count - 1, _FRAMES_AN_EPISODE).round().astype(int)).tolist()
    labels = store.read_labels(name, frames=chosen)
    rows = []
    for frame, ids, unsure in zip(
        store.read_frames(name, chosen), labels.ids, labels.unsure, strict=True
    ):
        ignored = with_mostly_covered(unsure, ids)
        if (trusted := ids * ~ignored).any():
            guesses = (segmenter.segment(frame).labels for segmenter in segmenters)
            rows.append([score(guess * ~ignored, trusted) for guess in guesses])
    return [mean_scores(column) for column in zip(*rows, strict=True)]
