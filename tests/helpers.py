"""Small scenes, folders and stores that several tests use."""

import json
from dataclasses import replace

import numpy as np
from PIL import Image

from jostle.core.episode import Episode, EpisodeLabels
from jostle.core.frame import Calibration, Frame
from jostle.core.transforms import look_at
from jostle.robot.settings import RobotSettings
from jostle.sim import meshes
from jostle.sim.noise import SensorNoise
from jostle.sim.world import Light, World
from jostle.storage.records import GateVerdict
from jostle.vision.depth_filters import denoised

CAMERA = Calibration(600, 600, 319.5, 239.5, T_world_camera=look_at((0.87, 0, 0.68), (0.5, 0, 0)))
BODY = RobotSettings().body
COLORS = [(0.9, 0.2, 0.1), (0.1, 0.4, 0.9), (0.9, 0.8, 0.1), (0.2, 0.8, 0.3), (0.7, 0.2, 0.8)]


def render_boxes(boxes, seed=0, camera=CAMERA, table=(1.6, 1.6), size=(640, 480)):
    """A noisy frame and true ids of (sides, x, y, yaw) boxes on a table above a floor."""
    with World() as world:
        world.add([replace(meshes.box((*table, 0.04)), color=(0.6,) * 3)], 0, (0.5, 0, -0.02))
        world.add([replace(meshes.box((8, 8, 0.1)), color=(0.3,) * 3)], 0, (0, 0, -0.7))
        bodies = []
        for (sides, x, y, yaw), color in zip(boxes, COLORS, strict=False):
            part = meshes.moved(meshes.box(sides), (x, y, sides[2] / 2), (0, 0, yaw))
            bodies.append(world.add([replace(part, color=color)], 0))
        frame, ids = world.render(camera, size, Light(), bodies)
    return SensorNoise().apply(frame, np.random.default_rng(seed)), ids


def render_things(things, seed=0):
    """A cleaned frame and true ids of things, each a list of parts that are already in place."""
    with World() as world:
        world.add([replace(meshes.box((1.6, 1.6, 0.04)), color=(0.6,) * 3)], 0, (0.5, 0, -0.02))
        bodies = [
            world.add([replace(part, color=color) for part in parts], 0)
            for parts, color in zip(things, COLORS, strict=False)
        ]
        frame, ids = world.render(CAMERA, (640, 480), Light(), bodies)
    rng = np.random.default_rng(seed)
    return replace(frame, depth=denoised([SensorNoise().depth(frame, rng) for _ in range(2)])), ids


def episode_of(frames, **fields):
    return Episode(tuple(frames), tuple(str(index) for index in range(len(frames))), **fields)


def tiny_episode(seed=0, frames=3, **fields):
    rng = np.random.default_rng(seed)
    camera = replace(CAMERA.scaled(0.1, 0.1), depth_scale=0.00025)
    return episode_of(
        [
            Frame(
                rng.integers(0, 256, (48, 64, 3), np.uint8),
                camera.depth_from_units(rng.integers(0, 6000, (48, 64), np.uint16)),
                camera,
                time=100.0 + index,
            )
            for index in range(frames)
        ],
        **fields,
    )


def tiny_labels(seed=0, frames=3):
    rng = np.random.default_rng(seed)
    return EpisodeLabels(
        rng.integers(0, 300, (frames, 48, 64), np.uint16), rng.random((frames, 48, 64)) < 0.1
    )


def pushed_boxes(seed, pushes=2):
    """Frames and their true ids: one of two boxes is pushed, and then the other."""
    views = [
        render_boxes([((0.06,) * 3, left, -0.1, seed), ((0.06,) * 3, right, 0.1, seed)], seed)
        for left, right in [(0.5, 0.5), (0.58, 0.5), (0.58, 0.42)][: pushes + 1]
    ]
    return [frame for frame, _ in views], np.stack([ids for _, ids in views])


def add_labeled_boxes(store, episodes=3, pushed=False):
    """Rightly labelled episodes of one frame with two boxes.

    The second is held out. If `pushed`, its boxes move, which gives the gate something to judge by.
    """
    for seed in range(episodes):
        frames, ids = pushed_boxes(seed, 2 * (pushed and seed == 1))
        name = store.add_episode(episode_of(frames))
        store.add_labels(name, EpisodeLabels(ids, ids > 9), "starter", {})
    return store


def untrained_model(folder, network="msmformer", input="rgbd", tiled=False):
    """It finds no objects. Random masks would be taken for a crowd, and tiled at great cost."""
    import torch

    from jostle.models.configs import MaskRCNNConfig, MSMFormerConfig, new_config
    from jostle.models.folder import save_model
    from jostle.models.networks import build_network

    torch.manual_seed(0)
    config = new_config(network, "small", input)
    if tiled:  # As release 0.7 made them.
        old = {"msmformer": MSMFormerConfig(zoom_layers=3), "maskrcnn": MaskRCNNConfig()}
        config = old[network].model_copy(update={"input": input, "context": 2})
    if config.encoding != "sensed":
        config = config.model_copy(update={"widths": (16, 16, 16, 16)})
    model = build_network(config)
    if config.encoding == "sensed":
        model.backbone.pixel_predictor.bias.data[:16] = -30
    elif network == "maskrcnn":
        model.roi_heads.box_predictor.cls_score.bias.data[0] = 10
    else:
        model.backbone.head.bias.data[0] = -10
    save_model(folder, model, config, {})
    return folder


def write_frames_folder(folder, names=("1", "2", "10"), seed=0):
    episode = tiny_episode(seed, len(names))
    for part in ("color", "depth", "label"):
        (folder / part).mkdir(parents=True)
    for name, frame in zip(names, episode.frames, strict=True):
        Image.fromarray(frame.color).save(folder / "color" / f"{name}.png")
        units = frame.calibration.depth_to_units(frame.depth)
        Image.fromarray(units).save(folder / "depth" / f"{name}.png")
        Image.fromarray(frame.color[..., 0] % 4).save(folder / "label" / f"{name}.png")
    camera = {"fx": 60, "fy": 60, "cx": 31.5, "cy": 23.5, "depth_scale": 0.00025}
    (folder / "camera.json").write_text(json.dumps(camera, indent=1))
    push = {"before": 0, "kind": "push", "start": [0.4, 0, 0.01], "end": [0.5, 0, 0.01]}
    (folder / "actions.json").write_text(json.dumps([push], indent=1))
    return folder


def verdict(promoted):
    scores = {
        key: {} for key in ("current", "candidate", "synthetic_starter", "synthetic_candidate")
    }
    return GateVerdict(
        promoted=promoted,
        reason="set by a test",
        against="starter",
        episodes=(),
        gain=0,
        noise=0,
        **scores,
    )


def contents(folder):
    """Every file's bytes, to show that nothing changed."""
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
