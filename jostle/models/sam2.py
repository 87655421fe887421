"""SAM 2.1 as the propagator, through Hugging Face's `transformers`: the `sam2` extra."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from torch.nn import functional as F

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.models.gpus import best_device


class Sam2Propagator:
    def __init__(self, model: str) -> None:
        """`model` is a name on the model hub, or a folder. Only safetensors are read."""
        try:
            from transformers import Sam2VideoProcessor
        except ImportError as error:
            raise InputError(
                "SAM 2.1 needs the sam2 extra: in Jostle's folder, pip install '.[sam2]'"
            ) from error
        try:
            self._network = _load_network(model).to(best_device())
            self._processor = Sam2VideoProcessor.from_pretrained(model, trust_remote_code=False)
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{model}: cannot load SAM 2.1 from it: {cause}") from error

    @torch.inference_mode()
    def propagate(
        self, frames: Iterable[Frame], masks: Array, T_table_camera: Array
    ) -> Iterator[Array]:
        if len(masks) == 0:
            yield from (np.zeros(masks.shape, np.float32) for _ in frames)
            return
        processor = self._processor
        session = processor.init_video_session(
            inference_device=best_device(), video_storage_device="cpu"
        )
        processor.add_inputs_to_inference_session(
            session, frame_idx=0, obj_ids=list(range(len(masks))), input_masks=list(masks)
        )
        for frame in frames:
            image = processor(images=frame.color, return_tensors="pt").pixel_values[0]
            logits = self._network(inference_session=session, frame=image).pred_masks
            logits = F.interpolate(logits.float(), masks.shape[1:], mode="bilinear")
            yield logits[:, 0].sigmoid().cpu().numpy()


def _load_network(model: str) -> torch.nn.Module:
    from transformers import Sam2VideoConfig, Sam2VideoModel

    fields, _ = Sam2VideoConfig.get_config_dict(model)
    if fields.get("model_type") != Sam2VideoConfig.model_type:
        raise ValueError("it has no config.json of a SAM 2 video model")
    # The published configs give this under a name that the library deprecates.
    if theta := fields.pop("memory_attention_rope_theta", None):
        fields["rope_parameters"] = {"rope_theta": theta} | (fields.get("rope_parameters") or {})
    config = Sam2VideoConfig.from_dict(fields)
    with _quietly():
        loaded: Any = Sam2VideoModel.from_pretrained(
            model, config=config, use_safetensors=True, output_loading_info=True
        )
    network, report = loaded
    # Left alone, the library fills these with random values.
    if missing := report["missing_keys"]:
        raise ValueError(f"its weights lack {min(missing)}")
    return network


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the library's progress bars and its table of the weights that did not fit."""
    from transformers.utils import logging

    shown, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if shown:
            logging.enable_progress_bar()
