"""The time to segment a 640x480 frame, against torchvision's ResNet-50 Mask R-CNN, side by side.

Ours is the whole of `segment`, from the frame to the label image. The reference has random weights
and would find a hundred objects, so its mask head is held to the frame's true number.
"""

import time
from collections import defaultdict

import numpy as np
import torch
from torchvision.models.detection import maskrcnn_resnet50_fpn

from benchmarks.common import EPISODES, SHARED
from jostle import load_segmenter
from jostle.datasets.read.frames_folder import FramesFolder


def main() -> None:
    torch.manual_seed(0)
    reference = maskrcnn_resnet50_fpn(
        weights=None, weights_backbone=None, box_score_thresh=0
    ).eval()
    ours = {
        "msmformer": load_segmenter(),
        "msmformer with zoom-in": load_segmenter(zoom=True),
        "maskrcnn": load_segmenter("maskrcnn"),
    }
    mosd = FramesFolder(SHARED / "data/mosd")
    chosen = [(mosd, index) for index in (0, 20, 40, -3, -2, -1)]
    chosen += [(FramesFolder(path), 0) for path in EPISODES]
    seconds = defaultdict(list)
    for folder, index in [chosen[0], *chosen]:  # The first turn warms up.
        frame, objects = folder.frame(folder.names[index]), np.unique(folder.truth()[index])
        reference.roi_heads.detections_per_img = len(objects) - 1
        began = time.perf_counter()
        with torch.inference_mode():
            reference([torch.from_numpy(frame.color.copy()).permute(2, 0, 1) / 255])
        seconds["reference"].append(time.perf_counter() - began)
        for name, segmenter in ours.items():
            began = time.perf_counter()
            segmenter.segment(frame)
            seconds[name].append(time.perf_counter() - began)
    slow = np.array(seconds.pop("reference")[1:])
    print(f"torchvision's: {1000 * slow.mean():.0f} ms, with {torch.get_num_threads()} threads")
    for name, (_, *times) in seconds.items():
        ratio, worst = slow.mean() / np.mean(times), min(slow / times)
        print(f"{name}: {1000 * np.mean(times):.0f} ms, 1/{ratio:.0f}; at worst 1/{worst:.0f}")


if __name__ == "__main__":
    main()
