"""Procedural scenes as training clips."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from enum import IntEnum
from functools import partial

import numpy as np

from jostle.core.progress import Progress
from jostle.finetune.samples import Clip
from jostle.sim.procedural import View, scene_views
from jostle.vision.table import table_frame

VIEWS_PER_SCENE = 6


class Purpose(IntEnum):
    """Each has its own stream of scenes, so no seed can put a check scene into training."""

    TRAIN = 0
    REPLAY = 1
    CHECK = 2


def synthetic_clips(
    scenes: int,
    seed: int,
    purpose: Purpose,
    progress: Progress,
    episodes: bool = False,
    processes: int = 1,
) -> list[Clip]:
    """A clip for each view of each scene or, with `episodes`, one of all the views of a scene."""
    clips: list[Clip] = []
    make = partial(_scene_clips, seed, purpose, episodes)
    with ExitStack() as stack:
        if processes > 1:
            pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))
            stack.callback(pool.shutdown, cancel_futures=True)
        results = pool.map(make, range(scenes)) if processes > 1 else map(make, range(scenes))
        for done, made in enumerate(results, start=1):
            clips += made
            progress("rendering synthetic scenes", done / scenes)
    return clips


def _scene_clips(seed: int, purpose: Purpose, episodes: bool, index: int) -> list[Clip]:
    rng = np.random.default_rng((seed, purpose, index))
    views = scene_views(rng, VIEWS_PER_SCENE, fixed_camera=episodes)
    return [_clip(views)] if episodes else [_clip([view]) for view in views]


def _clip(views: list[View]) -> Clip:
    T_world_camera = views[0].frame.calibration.T_world_camera
    assert T_world_camera is not None
    T_camera_world = np.linalg.inv(T_world_camera)
    return Clip(
        frames=tuple(view.frame for view in views),
        ids=tuple(view.ids.astype(np.int8) for view in views),
        T_table_camera=table_frame(T_camera_world[:3, 2], T_camera_world[:3, 3]),
        noise_free=True,
    )
