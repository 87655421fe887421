import numpy as np
import pytest
import torch

from jostle.core.shape_classes import SHAPE_CLASSES
from jostle.finetune.data.batches import Batches
from jostle.finetune.data.shapes import ShapeClips
from jostle.finetune.data.synthetic import Purpose, SyntheticScenes
from jostle.finetune.engine.precision import Precision
from jostle.models.configs import ShapesConfig
from jostle.models.shape_network import ShapeNetwork
from jostle.sim.procedural.primitive_scenes import class_image, primitive_views
from jostle.vision.points import camera_points, move_image


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    return SyntheticScenes(0, Purpose.TRAIN, "shapes").render(range(1), folder, lambda *_: None)


def test_the_papers_scenes_have_one_of_each_class_and_some_float():
    lowest, classes = [], set()
    for seed in range(4):
        (view,) = primitive_views(np.random.default_rng(seed), 1, published=True)
        ids = np.unique(view.ids[view.ids > 0])
        assert len(set(class_image(ids))) == len(ids) >= 4
        classes |= set(class_image(ids))
        points = move_image(view.frame.calibration.T_world_camera, camera_points(view.frame))
        lowest += [points[view.ids == each, 2].min() for each in ids]
    assert len(classes) == len(SHAPE_CLASSES)
    assert min(lowest) < 0.004 and max(lowest) > 0.05


@pytest.mark.parametrize("aligned", [True, False])
def test_only_the_alignment_changes_the_rendered_depth(scenes, aligned):
    rng = np.random.default_rng(0)
    clip = ShapeClips(scenes, aligned).draw(rng)
    sensed = clip.sensor(clip.views[0].frame, clip.views[0].ids, rng)
    assert np.array_equal(sensed.depth, clip.views[0].frame.depth) != aligned


def test_the_paper_size_takes_a_training_step_on_depth_alone(scenes):
    network = ShapeNetwork(ShapesConfig(size="paper"))
    network.roi_heads.fg_bg_sampler.batch_size_per_image = 16
    batches = Batches([ShapeClips(scenes, True)], Precision(torch.device("cpu")), crops=1)
    sum(batches.segmenter_loss(network, False, np.random.default_rng(0)).values()).backward()
    assert (
        network.roi_heads.box_predictor.cls_score.weight.grad.abs().sum(dim=1).count_nonzero() == 7
    )
    assert network.backbone.body.conv1.weight.grad.isfinite().all()
