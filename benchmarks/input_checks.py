"""How often the checks of input refuse ordinary frames, and how often they name a fault."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.common import EPISODES, SHARED, one_thread
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.datasets.read.frames_folder import FramesFolder
from jostle.vision.checks.frames import check_frames
from tests.spoiling import delayed, from_aside, wider

Spoil = Callable[[Sequence[Frame]], Sequence[Frame]]


def each(spoil: Callable[[Frame], Frame]) -> Spoil:
    return lambda frames: [spoil(frame) for frame in frames]


FAULTS: dict[str, Spoil] = {
    "a lens 15 mm aside": each(from_aside),
    "a lens 25 mm aside": each(lambda frame: from_aside(frame, 0.025)),
    "a view 1.55 times as wide": each(wider),
    "depth one frame late": delayed,
    "intrinsics of half the size": each(
        lambda frame: replace(frame, calibration=frame.calibration.scaled(0.5, 0.5))
    ),
    "depth 4 times too far": each(lambda frame: replace(frame, depth=frame.depth * 4)),
    "depth 4 times too near": each(lambda frame: replace(frame, depth=frame.depth / 4)),
}


def is_refused(frames: Sequence[Frame]) -> bool:
    try:
        check_frames(frames)
    except InputError:
        return True
    return False


def main() -> None:
    one_thread()
    data = SHARED / "data"
    paths = [*sorted([*data.glob("real/*/*/"), *data.glob("rough/*/*/")]), *EPISODES]
    paths += [data / "mosd", data / "unlabeled"]
    folders, alone, seconds = [], [], 0.0
    missed: dict[str, list[str]] = {fault: [] for fault in FAULTS}
    for folder in map(FramesFolder, paths):
        frames = [folder.frame(name) for name in folder.names]
        folders.append(is_refused(frames))
        start = time.process_time()
        alone += [is_refused([frame]) for frame in frames]
        seconds += time.process_time() - start
        for fault, spoil in FAULTS.items():
            if not is_refused(spoil(frames[:6])):
                missed[fault].append(folder.path.name)
    print(f"Refused: {sum(folders)} of {len(folders)} folders, {sum(alone)} of {len(alone)} frames")
    print(f"{1000 * seconds / len(alone):.0f} ms a frame")
    for fault, names in missed.items():
        print(f"{fault}: {len(paths) - len(names)} of {len(paths)} refused; not {', '.join(names)}")


if __name__ == "__main__":
    main()
