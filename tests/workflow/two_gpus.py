"""Run by `test_gpus.py`, on a Ray that was told of two GPUs which are not there."""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace

from jostle.core.progress import silent
from jostle.finetune.settings import FinetuneSettings
from jostle.workflow.cluster.placement import Placement, check_cluster
from jostle.workflow.cluster.ray_train import RayTrain
from jostle.workflow.cluster.session import ray_session


class Inspecting(RayTrain):
    def _work(self, task, *_):
        from jostle.workflow.cluster.train_backend import own_gpu

        seen = os.environ["CUDA_VISIBLE_DEVICES"], own_gpu()
        (task.folder / f"worker-{os.getpid()}").write_text(json.dumps(seen))


def main(folder):
    found, settings = {}, FinetuneSettings(workers=2)
    with ray_session():
        place = check_cluster(settings, folder)
        found["auto takes gpus"] = place.gpus
        Inspecting(Placement(True, place.nodes))(
            SimpleNamespace(settings=settings, folder=folder), silent
        )
    found["workers"] = [json.loads(file.read_text()) for file in folder.glob("worker-*")]
    (folder / "found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
