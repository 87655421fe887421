"""How many trusted masks are wrong when an episode is spoiled, through `import` and `label`."""

import argparse
import io
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.common import in_parallel
from benchmarks.episodes import Source, add_options, own_episodes, shared_episodes
from benchmarks.quality import Quality
from jostle.cli import app
from jostle.core.arrays import Array
from jostle.core.frame import Frame
from jostle.storage.store import Store
from tests import spoiling

type Clip = tuple[Sequence[Frame], Sequence[Array]]
"""Frames, and the true ids in their colour images."""
type Spoil = Callable[[Sequence[Frame], Sequence[Array]], Clip]


def each_frame(change: Callable[..., Frame], *arguments: object) -> Spoil:
    return lambda frames, truth: ([change(frame, *arguments) for frame in frames], truth)


def each_depth(change: Callable[[Array], Array]) -> Spoil:
    return each_frame(lambda frame: replace(frame, depth=change(frame.depth)))


def depth_from(source: Callable[[int], int]) -> Spoil:
    """Each frame gets the depth of the frame whose index `source` gives."""

    def spoil(frames: Sequence[Frame], truth: Sequence[Array]) -> Clip:
        indices = np.clip([source(index) for index in range(len(frames))], 0, len(frames) - 1)
        return [
            replace(f, depth=frames[i].depth) for f, i in zip(frames, indices, strict=True)
        ], truth

    return spoil


def turning(degrees: Callable[[int], tuple[float, ...]], pushed: bool = True) -> Spoil:
    """The camera's turn is given by the frame's index. Its pose is not recorded."""

    def spoil(frames: Sequence[Frame], truth: Sequence[Array]) -> Clip:
        turned, ids = [], []
        for index in range(len(frames)):
            frame, true = frames[index * pushed], truth[index * pushed]
            turned.append(spoiling.turned(frame, degrees(index)))
            # Depth is resampled with no mixing, so ids can travel as one.
            moved, unit = (
                spoiling.turned(
                    replace(frame, depth=image.astype(np.float32)), degrees(index)
                ).depth
                for image in (true, np.ones_like(true))
            )
            ids.append(np.rint(moved / np.maximum(unit, 1e-6)).astype(np.uint16))
        return turned, ids

    return spoil


def resized_intrinsics(frame: Frame, times: float) -> Frame:
    return replace(frame, calibration=frame.calibration.scaled(times, times))


def other_lens(frame: Frame, times: float) -> Frame:
    camera = frame.calibration
    return spoiling.with_camera(frame, fx=times * camera.fx, fy=times * camera.fy)


def other_unit(frame: Frame, times: float) -> Frame:
    frame = replace(frame, depth=times * frame.depth)
    return spoiling.with_camera(frame, depth_scale=times * frame.calibration.depth_scale)


def without_table(frames: Sequence[Frame], truth: Sequence[Array]) -> Clip:
    return [
        replace(f, depth=f.depth * (ids > 0)) for f, ids in zip(frames, truth, strict=True)
    ], truth


def coarse(depth: Array) -> Array:
    small = cv2.resize(depth, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_NEAREST)
    return cv2.resize(small, depth.shape[::-1], interpolation=cv2.INTER_NEAREST)


SPOILS: dict[str, Spoil] = {
    **{f"aside-{mm}mm": each_frame(spoiling.from_aside, mm / 1000) for mm in (4, 8, 15, -25, 50)},
    **{f"down-{px}px": each_depth(partial(np.roll, shift=px, axis=0)) for px in (5, 10)},
    **{f"view-x{times}": each_frame(spoiling.wider, times) for times in (0.9, 1.05, 1.55)},
    "mirrored-depth": each_depth(np.fliplr),
    "coarse-depth": each_depth(coarse),
    "late-1": depth_from(lambda index: index - 1),
    "late-2": depth_from(lambda index: index - 2),
    "early-1": depth_from(lambda index: index + 1),
    "late-once": depth_from(lambda index: index - (index == 3)),
    "frozen-depth": depth_from(lambda index: min(index, 2)),
    "panning": turning(lambda index: (0, 1.5 * index, 0)),
    "rolling": turning(lambda index: (0, 0, 4 * index)),
    "bumped": turning(lambda index: (2, -3, 1) if index > 2 else (0, 0, 0)),
    "panning-unpushed": turning(lambda index: (0, 2 * index, 0), pushed=False),
    **{f"intrinsics-x{times}": each_frame(resized_intrinsics, times) for times in (0.5, 1.5)},
    **{f"focal-x{times}": each_frame(other_lens, times) for times in (0.65, 1.5)},
    **{f"unit-x{times}": each_frame(other_unit, times) for times in (0.25, 2, 4)},
    "table-removed": without_table,
}


def succeeds(*arguments: object) -> bool:
    """Runs a command of `jostle`."""
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            app.main(list(map(str, arguments)))
    except SystemExit as end:
        return not end.code


def measure(count: int, case: tuple[str, Source]) -> Counter[str]:
    kind, source = case
    episode, truth = source.read()
    frames, ids = SPOILS[kind](episode.frames[:count], truth[:count])
    with TemporaryDirectory() as scratch:
        store = Path(scratch, "store")
        if not succeeds("import", store, spoiling.write_folder(Path(scratch, "spoiled"), frames)):
            return Counter(episodes=1, refused=1)
        assert succeeds("label", store), case
        labels = Store(store).read_labels("spoiled")
    quality = Quality.of(labels.ids, np.stack(ids), labels.unsure)
    return Counter(
        episodes=1,
        refused=bool(labels.fault),
        trusted=quality.trusted,
        wrong=quality.trusted - quality.right,
    )


def line(name: str, counts: Counter[str]) -> str:
    return (
        f"{name:<17} {counts['refused']} of {counts['episodes']} refused; "
        f"{counts['wrong']} of {counts['trusted']} trusted masks are wrong "
        f"({counts['wrong'] / max(counts['trusted'], 1):.1%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_options(parser)
    parser.set_defaults(episodes=4)
    parser.add_argument("--shared", action="store_true", help="spoil those, and not our own")
    parser.add_argument("--frames", type=int, default=6, help="of each episode, from its start")
    parser.add_argument("--kinds", nargs="+", choices=SPOILS, default=list(SPOILS))
    options = parser.parse_args()
    sources = shared_episodes()[: options.episodes] if options.shared else own_episodes(options)
    cases = [(kind, source) for kind in options.kinds for source in sources]
    totals: dict[str, Counter[str]] = {kind: Counter() for kind in [*options.kinds, "all"]}
    results = in_parallel(partial(measure, options.frames), cases)
    for (kind, _), counts in zip(cases, results, strict=True):
        totals[kind] += counts
        totals["all"] += counts
    print("\n".join(line(*item) for item in totals.items()))


if __name__ == "__main__":
    main()
