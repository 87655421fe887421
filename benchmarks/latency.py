"""The time from a frame to its labels on one thread, against YOLO26n-seg's network alone.

Ultralytics is under the AGPL, so bring the reference: `yolo export model=yolo26n-seg.pt format=onnx
imgsz=480,640`. Its weights do not matter. Ours is timed through the Python API, checks included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.common import EPISODES, SHARED, one_thread
from jostle import Frame, load_segmenter, read_frames
from jostle.datasets.read.frames_folder import FramesFolder

_STILLS = SHARED / "data/real/stills"


def reference(path: Path) -> Callable[[Frame], object]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    inputs = {session.get_inputs()[0].name: np.random.default_rng(0).random((1, 3, 480, 640), "f")}
    return lambda _: session.run(None, inputs)


def in_turn(rivals: dict[str, Callable[[Frame], object]], frames: list[Frame]) -> str:
    """Time each rival on each frame. The first rival is the reference."""
    seconds = np.zeros((len(frames) + 1, len(rivals)))
    for row, frame in enumerate([frames[0], *frames]):  # The first turn warms up.
        for column, rival in enumerate(rivals.values()):
            began = time.perf_counter()
            rival(frame)
            seconds[row, column] = time.perf_counter() - began
    means = seconds[1:].mean(axis=0)
    timed = zip(rivals, means, strict=True)
    return "; ".join(f"{name} {1000 * mean:.0f} ms ({mean / means[0]:.2f})" for name, mean in timed)


def whole_command(folder: Path) -> str:
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        command = [sys.executable, "-m", "jostle", "segment", folder, out]
        subprocess.run(command, check=True, capture_output=True)
    frames = len(FramesFolder(folder).names)
    return f"jostle segment on {frames} frames: {time.perf_counter() - began:.1f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="YOLO26n-seg for 640x480, as ONNX.")
    one_thread()
    rivals = {
        "reference": reference(parser.parse_args().reference),
        "msmformer": load_segmenter().segment,
        "maskrcnn": load_segmenter("maskrcnn").segment,
        "msmformer with zoom-in": load_segmenter(zoom=True).segment,
    }
    usual = [SHARED / "data/mosd", _STILLS / "hots", _STILLS / "ocid", *EPISODES]
    frames = [frame for path in usual for frame in read_frames(path).frames[::5]]
    print("640x480:", in_turn(rivals, frames))
    wide = [_STILLS / "glass", _STILLS / "robot-m2t2"]
    print("1280x720:", in_turn(rivals, [f for path in wide for f in read_frames(path).frames]))
    print(*map(whole_command, (_STILLS / "tote-mit", SHARED / "data/mosd")), sep="\n")


if __name__ == "__main__":
    main()
