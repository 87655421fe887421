"""The weights that a new network begins pre-training with."""

from typing import Any

from torch import Tensor, nn

from jostle.core.errors import InputError
from jostle.finetune.settings import PretrainSettings
from jostle.models.download import published_weights
from jostle.models.networks import load_network
from jostle.models.segmentation_model import SegmentationModel
from jostle.storage.models.loading import model_folder


def resolved(network: str, settings: PretrainSettings) -> str:
    """Give `pretrain.start`, with `auto` settled and its own words in lower case."""
    word = settings.start.lower()
    if word == "auto":
        small = "maskrcnn" if network == "shapes" else "nothing"
        return "imagenet" if settings.size == "paper" else small
    return word if word in ("nothing", "imagenet", "coco") else settings.start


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
        if config.size != "paper":
            raise InputError("pretrain.start: imagenet is only for size paper")
        from jostle.models.backbones.resnets import imagenet_weights

        parts: Any = backbone
        trunks = [parts.body] if boxed else parts.trunks
        weights = imagenet_weights(getattr(backbone, "trunk_name", "resnet50"))
        for trunk in trunks:
            _load_matching(trunk, weights, start)
    elif start != "nothing":
        other = load_network(model_folder(start))
        if (config.network, other.config.network) == ("shapes", "maskrcnn"):
            _load_matching(network, other.state_dict(), start, but="predictor")
        else:
            _load_matching(backbone, other.get_submodule("backbone").state_dict(), start)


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
