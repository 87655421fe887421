"""SAM 2.1 as the propagator, through Hugging Face's `transformers`: the `sam2` extra."""

from collections.abc import Iterable, Iterator

import torch
from torch.nn import functional as F

from jostle.core.arrays import Array
from jostle.core.errors import InputError
from jostle.core.frame import Frame
from jostle.models.folder import best_device


class Sam2Propagator:
    def __init__(self, model: str) -> None:
        """`model` is a name on the model hub, or a folder. Only safetensors are read."""
        try:
            from transformers import Sam2VideoModel, Sam2VideoProcessor
        except ImportError as error:
            raise InputError("SAM 2.1 needs an extra: pip install 'jostle[sam2]'") from error
        try:
            self._processor = Sam2VideoProcessor.from_pretrained(model, trust_remote_code=False)
            self._network = Sam2VideoModel.from_pretrained(
                model, use_safetensors=True, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{model}: cannot load SAM 2.1 from it: {cause}") from error
        torch.nn.Module.to(self._network, best_device())

    @torch.inference_mode()
    def propagate(
        self, frames: Iterable[Frame], masks: Array, T_table_camera: Array
    ) -> Iterator[Array]:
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
