"""torchvision's Mask R-CNN, for objects against background, or for several classes."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models import detection
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.image_list import ImageList
from torchvision.models.detection.roi_heads import paste_masks_in_image
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign

from jostle.models.backbones.blocks import conv
from jostle.models.backbones.unet import UNet
from jostle.models.configs import MaskRCNNConfig, ShapesConfig
from jostle.models.segmentation_model import Detections, TiledModel

_MIN_SCORE = 0.5
_BOX_POOL, _BOX_WIDTH, _MASK_POOL, _MASK_WIDTH = 5, 256, 28, 32


class _MaskHead(nn.Module):
    """Each pixel is also told what the middle of its box looks like: that is the object meant."""

    def __init__(self, source: int) -> None:
        super().__init__()
        self.near = conv(source + 2, _MASK_WIDTH)
        self.whole = nn.Sequential(nn.Flatten(), nn.Linear(16 * _MASK_WIDTH, 128), nn.ReLU())
        self.tell = nn.Linear(128, 2 * _MASK_WIDTH)
        self.far = nn.Sequential(*(conv(_MASK_WIDTH, _MASK_WIDTH, 1, step) for step in (2, 1)))

    def forward(self, pooled: Tensor) -> Tensor:
        line = torch.linspace(-1, 1, _MASK_POOL, device=pooled.device)
        where = torch.stack(torch.meshgrid(line, line, indexing="ij"))
        x = torch.cat([pooled, where.expand(len(pooled), -1, -1, -1)], dim=1)
        x = self.near(x.contiguous(memory_format=torch.channels_last))
        summary = self.whole(F.avg_pool2d(x, _MASK_POOL // 4))
        gain, shift = self.tell(summary)[..., None, None].chunk(2, dim=1)
        return self.far(x * (1 + gain) + shift)


class MaskRCNN(TiledModel):
    """Images come ready, so torchvision's own resizing and normalising are left out."""

    def __init__(self, config: MaskRCNNConfig | ShapesConfig, classes: int = 1) -> None:
        super().__init__()
        self.config, self.zoom = config, None
        self._frozen_norm = config.frozen_norm
        self.classes = classes
        """It tells this many classes apart, beside the background."""
        self.pixel_predictor: nn.Module | None = None
        """This head, where there is one, gives each pixel's class from the finest features."""
        model = _small(config, classes + 1) if config.size == "small" else _paper(classes + 1)
        self.backbone, self.rpn, self.roi_heads = model.backbone, model.rpn, model.roi_heads
        self.capacity = self.roi_heads.detections_per_img

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.train(mode and not self._frozen_norm)
        return self

    def features(self, images: Tensor) -> dict[str, Tensor]:
        if isinstance(self.backbone, UNet):
            coarse, _, fine = self.backbone.pyramid(images)
            return {"coarse": coarse, "fine": fine}
        return dict(self.backbone(images))

    @staticmethod
    def proposing(features: dict[str, Tensor]) -> dict[str, Tensor]:
        """Pick the levels that anchors lie on."""
        return {name: level for name, level in features.items() if name != "fine"}

    def predict(self, images: Tensor) -> list[Detections]:
        found = self.detect(images, self.features(images))
        return [Detections.of_masks(masks.logit(eps=1e-4), scores) for masks, _, scores in found]

    def detect(
        self, images: Tensor, features: dict[str, Tensor]
    ) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Give for each image (K, H, W) probabilities, (K,) classes from 1, and (K,) scores."""
        size = tuple(images.shape[2:])
        sizes = [size] * len(images)
        proposals, _ = self.rpn(ImageList(images, sizes), self.proposing(features))
        found = []
        for each in self.roi_heads(features, proposals, sizes)[0]:
            masks = paste_masks_in_image(each["masks"], each["boxes"], size)[:, 0]
            kept = _distinct(masks > 0.5)
            found.append((masks[kept], each["labels"][kept], each["scores"][kept]))
        return found


def _distinct(masks: Tensor) -> list[int]:
    """Pick those, of masks in falling order of score, that better ones do not mostly cover."""
    taken, kept = masks.new_zeros(masks.shape[1:]), []
    for index, mask in enumerate(masks):
        if 2 * (mask & ~taken).count_nonzero() > mask.count_nonzero():
            kept.append(index)
            taken |= mask
    return kept


def _paper(outputs: int) -> detection.MaskRCNN:
    return detection.maskrcnn_resnet50_fpn(
        weights=None, weights_backbone=None, num_classes=outputs, box_score_thresh=_MIN_SCORE
    )


def _small(config: MaskRCNNConfig | ShapesConfig, outputs: int) -> detection.MaskRCNN:
    """Build the `small` size, with boxes from the U-Net's stride 8 and masks from its stride 2."""
    backbone = UNet(config)
    fine, _, coarse, _ = config.widths
    backbone.out_channels = coarse  # type: ignore[assignment]
    return detection.MaskRCNN(
        backbone,
        rpn_anchor_generator=AnchorGenerator(((16, 32, 60, 110),), ((0.4, 1, 2.5),)),
        rpn_pre_nms_top_n_train=200,
        rpn_post_nms_top_n_train=48,
        rpn_pre_nms_top_n_test=600,
        rpn_post_nms_top_n_test=120,
        rpn_batch_size_per_image=96,
        rpn_fg_iou_thresh=0.6,
        box_roi_pool=MultiScaleRoIAlign(["coarse"], _BOX_POOL, 1),
        box_head=TwoMLPHead(coarse * _BOX_POOL**2, _BOX_WIDTH),
        box_predictor=FastRCNNPredictor(_BOX_WIDTH, outputs),
        box_batch_size_per_image=32,
        box_positive_fraction=0.4,
        box_score_thresh=_MIN_SCORE,
        box_detections_per_img=40,
        mask_roi_pool=MultiScaleRoIAlign(["fine"], _MASK_POOL, 1),
        mask_head=_MaskHead(fine),
        mask_predictor=nn.Conv2d(_MASK_WIDTH, outputs, 1),
    )
