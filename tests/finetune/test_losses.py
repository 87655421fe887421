"""Every network takes a training step, and none learns from unsure pixels."""

import itertools

import numpy as np
import pytest
import torch

from jostle.finetune.data.batches import loss_of
from jostle.finetune.data.samples import IGNORE
from jostle.finetune.engine.optimizer import adamw
from jostle.finetune.engine.precision import Precision
from jostle.finetune.losses.msmformer import hungarian_loss
from jostle.finetune.losses.pixels import Points, ucn_loss
from jostle.models.configs import MaskRCNNConfig, new_config
from jostle.models.folder import place
from jostle.models.inputs import CHANNELS
from jostle.models.networks import build_network

CPU = torch.device("cpu")
KINDS = [(n, i) for n in ("msmformer", "ucn", "maskrcnn") for i in ("rgbd", "rgb")]


def batch(config):
    torch.manual_seed(0)
    ids = torch.zeros(2, 64, 96, dtype=torch.int16)
    ids[:, 8:40, 8:40], ids[:, 24:60, 50:90], ids[:, :4] = 1, 3, IGNORE
    images = torch.randn(2, CHANNELS[config.encoding], 64, 96) / 4 + ids[:, None]
    if config.encoding == "sensed":
        images[:, 4] = 600
    return images.contiguous(memory_format=torch.channels_last), ids


def network_of(config):
    torch.manual_seed(0)
    network = place(build_network(config)).to(CPU)
    if isinstance(config, MaskRCNNConfig):  # A thousand boxes an image would take a minute.
        network.rpn._post_nms_top_n = {"training": 8, "testing": 8}
    return network


@pytest.mark.parametrize(
    ("network", "input", "stage"),
    [
        *((*kind, "") for kind in KINDS if kind != ("maskrcnn", "rgbd")),
        ("msmformer", "rgbd", "zoom"),
    ],
)
def test_each_paper_network_takes_a_training_step(network, input, stage):
    config = new_config(network, "paper", input)
    if not stage and network == "msmformer":
        config = config.model_copy(update={"zoom_layers": 0})
    module = network_of(config).get_submodule(stage)
    images, ids = batch(config)
    weights = dict(module.named_parameters())
    (optimizer,) = adamw(weights, 1e-5)
    losses = []
    for _ in range(2):
        torch.manual_seed(1)
        losses.append(sum(loss_of(config)(module, images, ids, Precision(CPU)).values()))
        if len(losses) == 1:
            losses[0].backward()
            optimizer.step()
    assert losses[1] < losses[0]
    assert [group["lr"] for group in optimizer.param_groups] == pytest.approx([1e-5, 1e-6])
    assert all(weight.grad is not None for weight in optimizer.param_groups[1]["params"][-3:])
    with torch.inference_mode():
        assert len(module.eval().predict(images)) == 2


@pytest.mark.parametrize("network", ["msmformer", "maskrcnn"])
def test_each_end_to_end_network_learns_two_boxes_by_heart(network):
    config = new_config(network, "small")
    module, (images, ids) = network_of(config).train(), batch(config)
    weights = {name: w for name, w in module.named_parameters() if w.requires_grad}
    optimizer, totals = torch.optim.Adam(weights.values(), 2e-3), []
    for _ in range(20):
        module.zero_grad()
        losses = loss_of(config)(module, images, ids, Precision(CPU))
        totals.append(total := sum(losses.values()))
        total.backward()
        optimizer.step()
    assert totals[-1] < 0.6 * totals[0]
    assert [name for name, weight in weights.items() if weight.grad is None] == []


def test_the_paper_size_has_the_published_dimensions():
    with torch.device("meta"):
        rgbd, rgb = (build_network(new_config("msmformer", "paper", i)) for i in ("rgbd", "rgb"))
    assert [len(each.decoder.layers) for each in (rgbd, rgbd.zoom, rgb)] == [6, 8, 9]
    assert rgbd.decoder.queries.shape == (100, 256)
    assert rgbd.decoder.layers[0].feed[0].out_features == 2048
    maps = rgbd.backbone(torch.zeros(1, 6, 480, 640, device="meta"))
    assert maps.features.shape == (1, 64, 60, 80)


@pytest.mark.parametrize(
    ("network", "size"), [*((n, "small") for n, _ in KINDS[::2]), ("msmformer", "paper")]
)
def test_ignored_pixels_give_no_gradient(network, size):
    config = new_config(network, size).model_copy(update={"zoom_layers": 0})
    module, (images, ids) = network_of(config), batch(config)
    sum(loss_of(config)(module, images, 0 * ids + IGNORE, Precision(CPU)).values()).backward()
    assert all(w.grad is None or w.grad.abs().max() < 1e-7 for w in module.parameters())


def test_mask_rcnns_masks_learn_nothing_from_the_unsure_part_of_a_box():
    config = MaskRCNNConfig()
    network, (images, ids), outputs = network_of(config), batch(config), []
    network.roi_heads.mask_predictor.register_forward_hook(lambda *each: outputs.append(each[2]))
    shares = []
    for stripe in (1, IGNORE):
        ids[:, 12:36, 12:36] = stripe
        loss = loss_of(config)(network, images, ids, Precision(CPU))["mask"]
        shares.append((torch.autograd.grad(loss, outputs[-1])[0][:, 1] == 0).float().mean())
    assert shares[1] > shares[0] + 0.1


@pytest.mark.parametrize("seed", range(5))
def test_the_hungarian_loss_does_not_depend_on_the_order_of_queries_or_objects(seed):
    torch.manual_seed(seed)
    members = torch.nn.functional.one_hot(torch.randint(4, (1, 50)), 4)[..., 1:].mT.float()
    masks, logits, known = torch.randn(1, 5, 50), torch.randn(1, 5), torch.ones(1, 50) > 0
    spare = torch.full((1, 5), 0.1)
    losses = [
        hungarian_loss(masks[:, queries], logits[:, queries], members[:, objects], known, spare)
        for queries, objects in zip(
            (torch.randperm(5) for _ in range(6)), itertools.permutations(range(3)), strict=True
        )
    ]
    np.testing.assert_allclose(losses, losses[0].item(), rtol=1e-5)
    right = (
        torch.cat([40 * members - 20, masks[:, :2]], dim=1),
        torch.tensor([[20.0] * 3 + [-20] * 2]),
    )
    assert hungarian_loss(*right, members, known, spare) < 1e-4


def test_ucns_loss_is_zero_only_for_tight_clusters_half_apart():
    members = torch.eye(2).repeat_interleave(60, dim=1)[None]

    def loss(angle, spread):
        angles = angle * members[0, 1] + spread * (torch.arange(120) % 2 - 0.5)
        return ucn_loss(Points(torch.stack([angles.cos(), angles.sin()], -1)[None], members, None))

    assert loss(1.6, 0.5) == 0
    assert loss(1.4, 0.5) > 0 and loss(1.6, 0.65) > 0
