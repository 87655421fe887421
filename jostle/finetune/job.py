"""`jostle finetune`: train a candidate on a store's labels, and put it through the gate."""

from collections.abc import Sequence

import numpy as np
import torch

from jostle.core.arrays import LabelImage, Mask
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.core.progress import Progress, silent
from jostle.finetune.batches import segmenter_batch_loss
from jostle.finetune.gate import judge
from jostle.finetune.samples import IGNORE, Clip
from jostle.finetune.selection import choose_episodes
from jostle.finetune.settings import FinetuneSettings
from jostle.finetune.synthetic import Purpose, synthetic_clips
from jostle.finetune.training import Schedule, train
from jostle.models.folder import save_model
from jostle.models.inputs import working_scale
from jostle.models.msmformer.segmenter import MSMFormerSegmenter
from jostle.storage.model_choice import model_folder
from jostle.storage.records import ModelRecord
from jostle.storage.store import Store, skipping_damage
from jostle.vision.masks import renumbered
from jostle.vision.points import resize_exact, resize_frame
from jostle.vision.table import find_table


def finetune(
    store: Store, settings: FinetuneSettings, parent: str | None = None, progress: Progress = silent
) -> ModelRecord:
    """Train from `parent` (default: the current model), and record the result, won or lost.

    Jobs on one store take turns, so each is judged against the model that it would replace.
    """
    progress("waiting for any other fine-tuning job", 0)
    with store.lock("finetune"), store.staged() as folder:
        training, validation = choose_episodes(store)
        current = store.models.current().name
        parent = parent or current
        network = MSMFormerSegmenter.load(model_folder(parent, store)).network
        seed = settings.seed + 1000 * len(store.models.records())
        torch.manual_seed(seed)
        rng = np.random.default_rng(seed)

        versions = {name: store.label_versions(name)[-1] for name in training}
        real = _stored_clips(store, versions, settings.most_frames, rng, progress)
        replay = synthetic_clips(settings.synthetic_scenes, seed, Purpose.REPLAY, progress)
        steps = train(
            network,
            lambda: segmenter_batch_loss(network, (real, replay), rng),
            Schedule(settings.learning_rate, settings.minutes, settings.steps),
            progress,
        )
        card = {
            "parent": parent,
            "label_versions": versions,
            "frames": len(real),
            "seed": seed,
            "steps": steps,
            "settings": settings.model_dump(mode="json"),
        }
        save_model(folder, network, network.config, card)
        # The gate judges the weights as they were saved, which is as the robot would get them.
        verdict = judge(
            store,
            validation[-settings.most_validation_episodes :],
            current,
            MSMFormerSegmenter.load(folder),
            settings.gate,
            progress,
        )
        return store.models.add(folder, verdict, len(training) + len(validation))


def _stored_clips(
    store: Store, versions: dict[str, int], most: int, rng: np.random.Generator, progress: Progress
) -> Sequence[Clip]:
    frames = [(name, i) for name in versions for i in range(len(store.record(name).frame_names))]
    chosen: dict[str, list[int]] = {}
    for pick in np.sort(rng.permutation(len(frames))[:most]):
        chosen.setdefault(frames[pick][0], []).append(frames[pick][1])
    clips: list[Clip] = []
    for done, (name, indices) in enumerate(chosen.items(), start=1):
        with skipping_damage():
            labels = store.read_labels(name, versions[name], indices)
            clips += filter(
                None, map(_clip, store.read_frames(name, indices), labels.ids, labels.unsure)
            )
        progress("reading episodes", done / len(chosen))
    if not clips:
        raise InputError(f"{store.path}: no training episode has a trusted label; collect more")
    return clips


def _clip(frame: Frame, ids: LabelImage, unsure: Mask) -> Clip | None:
    """Crops of it range from the scale of the segmenter's first look to that of its closest."""
    table = find_table(frame)
    if table is None or not (ids * ~unsure).any():
        return None
    frame = resize_frame(frame, min(2 * working_scale(ids.shape), 1))
    targets = np.where(unsure, IGNORE, renumbered(ids).astype(np.int16))
    targets = resize_exact(targets, frame.depth.shape)
    scale = working_scale(targets.shape)
    return Clip((frame,), (targets,), table.T_table_camera, smallest_scale=scale)
