"""`jostle segment` and `jostle evaluate`: write and score folders of label images."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from jostle.core.arrays import LabelImage
from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.core.segmenter import Segmenter
from jostle.datasets import images
from jostle.datasets.own_images import OwnImages
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.datasets.read.layouts.detection import joined, label_layout, sequences_in, walk
from jostle.datasets.read.layouts.frames import FolderLayout
from jostle.vision.masks import present
from jostle.vision.metrics import Scores, mean_scores, score

MAX_OBJECTS = 2000


def segment_folder(
    frames: Path, load: Callable[[], Segmenter], out: Path, progress: Progress = silent
) -> dict[Path, str | None]:
    """Write `NAME.png` for each frame. `out` mirrors a tree's folders. Returns each frame's place
    in the tree, with its segmentation's `doubt`.

    Only this command's own earlier files are replaced. The model is loaded after the checks.
    """
    folders = {below: FramesFolder(frames / below) for below in sequences_in(frames)}
    for done, folder in enumerate(folders.values(), start=1):
        folder.check()
        progress("checking", done / len(folders))
    own = {
        below: OwnImages(out / below, "jostle segment", folders[below].names) for below in folders
    }
    work, segmenter = [(below, name) for below in folders for name in folders[below].names], load()
    doubts = {}
    for done, (below, name) in enumerate(work, start=1):
        found = segmenter.segment(folders[below].frame(name))
        labels, doubts[below / name] = folders[below].lens.distorted(found.labels), found.doubt
        own[below].write(name, partial(images.write_label, labels=labels))
        progress("segmenting", done / len(work))
    return doubts


def evaluate_folders(predicted: Path, true: Path, progress: Progress = silent) -> Scores:
    """Average the scores over the true images. Each must have a prediction of the same name."""
    pairs = []
    # Images at the top are the labels if they have predictions. If not, they may be strays.
    plain = images.list_images(true).keys() & images.list_images(predicted).keys()
    sequences = [] if plain else [below for below, is_sequence in walk(true) if is_sequence]
    for below in sequences or [Path()]:
        theirs = label_layout(true / below)
        if not (truths := theirs.labels()):
            raise InputError(f"{true / below}: holds no PNG images of labels")
        if theirs.self_labeled:
            raise InputError(
                f"{true / below}: Jostle made these labels, so they are no truth; give the true "
                "ones second, or correct these and delete their unsure/ folder"
            )
        folder = predicted / below
        if not folder.exists() and (predicted / joined(below)).is_dir():
            folder = predicted / joined(below)  # As an import of the tree is exported.
        ours = label_layout(folder, wanted=truths)
        predictions = ours.labels()
        for name, file in truths.items():
            if name not in predictions:
                raise InputError(f"{ours.place('label', name)}: missing, but {file} is there")
            pairs.append((ours, predictions[name], theirs, file))
    scores = []
    for ours, prediction, theirs, file in pairs:
        guess, truth = _read(ours, prediction), _read(theirs, file)
        images.check_size(prediction, guess, file, truth.shape)
        scores.append(score(guess, truth))
        progress("scoring", len(scores) / len(pairs))
    return mean_scores(scores)


def _read(layout: FolderLayout, file: Path) -> LabelImage:
    labels = layout.read_label(file)
    if len(present(labels)) > MAX_OBJECTS:
        raise InputError(f"{file}: over {MAX_OBJECTS} ids; is it a depth image?")
    return labels
