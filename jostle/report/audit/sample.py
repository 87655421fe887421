"""Choose the frames, and write them in forms that labelling tools open."""

import json
import os
import zlib
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from jostle.core.arrays import LabelImage
from jostle.core.errors import InputError
from jostle.core.files import read_json
from jostle.core.progress import Progress
from jostle.datasets import images
from jostle.report.audit.drafts import write_drafts
from jostle.storage.audits import audits_folder
from jostle.storage.commit import publish, staged_in
from jostle.storage.reading import LabeledEpisode
from jostle.storage.store import Store, skipping_damage
from jostle.storage.zarr import groups
from jostle.storage.zarr.arrays import checksum
from jostle.vision.masks import renumbered

MANIFEST = "sample.json"
INSTRUCTIONS = """\
images/ has the frames. Give each object one mask of its visible pixels. Mark every object on the
table, spare ones too. The table, the robot and all else are background. The robot's masks are
there to start from: in draft/ as palette PNGs, in draft.json as COCO, and in labelme/.

With labelme, run `labelme images --output labelme`, and tick "checked" on each frame that is done.
For Label Studio, convert draft.json with `label-studio-converter import coco`, and export as COCO.

From any tool but labelme, save your work in corrected/, in one of these forms:
  - a PNG for each frame, with its name: 0 or black for background, and an id or a colour an object
  - a COCO JSON file, with polygons or RLE

Save only frames that you have checked, those that needed no change too. Then run the same command
again. For a new sample, give another --folder.
"""


class Sampled(BaseModel):
    episode: str
    index: int = Field(ge=0)
    color: int
    """This is the checksum of the frame's colour image."""
    version: int = Field(ge=1)
    """This version of the labels was drafted."""

    def draft(self, store: Store) -> LabelImage:
        return _as_draft(store.read_labels(self.episode, self.version, [self.index]).ids[0])


def usual_folder(store: Store) -> Path:
    return audits_folder(store) / "sample"


def _as_draft(ids: LabelImage) -> LabelImage:
    return renumbered(ids).clip(max=255)


def write(store: Store, folder: Path, frames: int, progress: Progress) -> dict[str, Sampled]:
    """Write a sample, and return it by frame name. `folder` appears whole, and only once."""
    store.check_apart(folder, "work", *["audits"] * folder.name.isdecimal())
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: already there, and has no {MANIFEST}; give another --folder")
    if not (chosen := _choose(store, frames, zlib.crc32(os.fsencode(folder.resolve())))):
        raise InputError(
            f"{store.path}: no held-out episode is labelled yet; the second of every four is one"
        )
    if folder == usual_folder(store):
        groups.ensure_group(folder.parent)
    folder = folder.resolve()
    sample, drafts = {}, {}
    with staged_in(folder.parent) as staging:
        for part in ("images", "corrected"):
            (staging / part).mkdir()
        for number, (episode, index) in enumerate(chosen, start=1):
            name, color = f"{number:03d}", episode.image("color", index)
            drafts[name] = _as_draft(episode.image("ids", index)).astype(np.uint8)
            images.write_image(staging / "images" / f"{name}.png", color)
            sample[name] = Sampled(
                episode=episode.name,
                index=index,
                color=checksum(color),
                version=episode.version,
            )
            progress("writing frames", number / len(chosen))
        write_drafts(staging, drafts)
        (staging / "README.txt").write_text(INSTRUCTIONS)
        manifest = {name: each.model_dump() for name, each in sample.items()}
        (staging / MANIFEST).write_text(json.dumps(manifest, indent=1))
        publish(staging, folder)
    return sample


def read(folder: Path) -> dict[str, Sampled]:
    return read_json(folder / MANIFEST, dict[str, Sampled])


def _choose(store: Store, frames: int, seed: int) -> list[tuple[LabeledEpisode, int]]:
    """Choose frames at random, from as many episodes as there are: one's frames are much alike.

    Doubt plays no part, or the scores would not stand for the whole store.
    """
    names = store.usable("validation")
    rng, draws = np.random.default_rng(seed), []
    for at in rng.permutation(len(names))[:frames]:
        with skipping_damage():
            episode = LabeledEpisode.open(store, names[at])
            draws.append([(episode, int(index)) for index in rng.permutation(len(episode))])
    interleaved = (each for row in zip_longest(*draws) for each in row if each is not None)
    return list(islice(interleaved, frames))
