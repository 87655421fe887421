"""`jostle segment` and `jostle evaluate`: write and score folders of label images."""

from functools import partial
from pathlib import Path

from jostle.core.errors import InputError
from jostle.core.progress import Progress, silent
from jostle.core.segmenter import Segmenter
from jostle.storage import images
from jostle.storage.frames_folder import FramesFolder
from jostle.storage.own_images import OwnImages
from jostle.vision.measures import Scores, mean_scores, score

MAX_OBJECTS = 2000


def segment_folder(
    frames: FramesFolder, segmenter: Segmenter, out: Path, progress: Progress = silent
) -> None:
    """Write `out/NAME.png` for each frame. Only this command's own earlier files are replaced."""
    own = OwnImages(out, "jostle segment", frames.names)
    for done, name in enumerate(frames.names, start=1):
        own.write(
            name, partial(images.write_label, labels=segmenter.segment(frames.frame(name)).labels)
        )
        progress("segmenting", done / len(frames.names))


def evaluate_folders(predicted: Path, true: Path, progress: Progress = silent) -> Scores:
    """The mean over the true images. Each must have a prediction of the same name."""
    predictions, truths = _label_files(predicted), _label_files(true)
    scores = []
    for name, file in truths.items():
        if name not in predictions:
            raise InputError(f"{predicted / name}.png: missing, but {file} is there")
        ours, theirs = images.read_label(predictions[name]), images.read_label(file)
        images.check_size(predictions[name], ours, file, theirs.shape)
        for path, labels in ((predictions[name], ours), (file, theirs)):
            if labels.max() > MAX_OBJECTS and len(set(labels.flat)) > MAX_OBJECTS:
                raise InputError(f"{path}: over {MAX_OBJECTS} ids; is it a depth image?")
        scores.append(score(ours, theirs))
        progress("scoring", len(scores) / len(truths))
    return mean_scores(scores)


def _label_files(folder: Path) -> dict[str, Path]:
    """The folder's images or, for a frames folder, those of its `label/`."""
    files = images.list_images(folder)
    if not files and (inner := images.find(folder, "label")).is_dir():
        files = images.list_images(inner)
    if not files:
        raise InputError(f"{folder}: holds no PNG images")
    return files
