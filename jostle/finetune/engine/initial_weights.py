"""The weights that a new network begins pre-training with."""

from typing import Any

from torch import Tensor, nn

from jostle.core.errors import InputError
from jostle.finetune.settings import PretrainSettings
from jostle.models.configs import EndToEndConfig
from jostle.models.download import published_weights
from jostle.models.networks import load_network
from jostle.models.segmentation_model import SegmentationModel
from jostle.models.starters import SEGMENTERS
from jostle.storage.models.loading import model_folder

PUBLISHED_STARTS = "nothing", "imagenet", "coco"
"""Any other start is a model of Jostle's own."""


def resolved(network: str, settings: PretrainSettings) -> str:
    """Give `pretrain.start`, with `auto` settled and its own words in lower case."""
    word = settings.start.lower()
    if word == "auto":
        has_trunk = settings.size == "paper" or network in SEGMENTERS
        return "imagenet" if has_trunk else "nothing"
    return word if word in PUBLISHED_STARTS else settings.start


def start_from(network: SegmentationModel, start: str) -> None:
    config, backbone = network.config, network.get_submodule("backbone")
    boxed = config.network in ("maskrcnn", "shapes")
    if start == "coco":
        if not boxed or config.size != "paper":
            raise InputError("pretrain.start: coco is only for maskrcnn and shapes at size paper")
        from torchvision.models.detection import MaskRCNN_ResNet50_FPN_Weights as Published

        weights = published_weights(Published.COCO_V1, "Mask R-CNN")
        _load_matching(network, weights, start, but="predictor")
        for module in backbone.modules():
            if isinstance(module, nn.BatchNorm2d) and module.running_var is not None:
                module.running_var -= module.eps  # These weights were trained with none.
    elif start == "imagenet":
        parts: Any = backbone
        if isinstance(config, EndToEndConfig):
            trunks, name = [parts.trunk], parts.trunk.published
        elif config.size == "paper":
            trunks = [parts.body] if boxed else parts.trunks
            name = getattr(backbone, "trunk_name", "resnet50") + ".a1_in1k"
        else:
            raise InputError(f"pretrain.start: the small {config.network} has no ImageNet trunk")
        weights = _imagenet_weights(name)
        for trunk in trunks:
            _load_matching(trunk, weights, start)
    elif start != "nothing":
        other = load_network(model_folder(start))
        if other.config == config:
            _load_matching(network, other.state_dict(), start)
        elif (config.network, other.config.network) == ("shapes", "maskrcnn"):
            _load_matching(network, other.state_dict(), start, but="predictor")
        else:
            shared = ("backbone", "merger") if isinstance(config, EndToEndConfig) else ("backbone",)
            for part in shared:
                weights = other.get_submodule(part).state_dict()
                _load_matching(network.get_submodule(part), weights, start)


def _imagenet_weights(name: str) -> dict[str, Tensor]:
    """Fetch one of timm's networks from the model hub, or later from its cache."""
    import timm

    try:
        return timm.create_model(name, pretrained=True, num_classes=0).state_dict()
    except Exception as error:  # The hub's client has many errors, and no root for them.
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"cannot download timm/{name}: {cause}; try again, or set pretrain.start to a model"
        ) from error


def _load_matching(
    module: nn.Module, weights: dict[str, Tensor], start: str, but: str | None = None
) -> None:
    """Load weights. All must be there, except in the layers whose names hold `but`."""
    own = module.state_dict()
    # Loading renames the keys of older releases of torchvision, so only its report can be trusted.
    fitting = {n: w for n, w in weights.items() if n not in own or own[n].shape == w.shape}
    missing = module.load_state_dict(fitting, strict=False).missing_keys
    if wrong := [name for name in missing if not (but and but in name)]:
        raise InputError(f"pretrain.start: {start} has no weights that fit {wrong[0]}")
