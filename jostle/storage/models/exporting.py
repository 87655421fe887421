"""`jostle export-model`: a model as one ONNX file."""

from pathlib import Path

from jostle.core.errors import InputError
from jostle.models.configs import EndToEndConfig, read_segmenter_config
from jostle.models.end_to_end.onnx_model import onnx_model
from jostle.storage.commit import write_whole
from jostle.storage.models.loading import model_folder


def export_model(choice: str, out: Path) -> None:
    """Write what `model_folder` takes to `out`, whole or not at all."""
    if out.suffix.lower() != ".onnx" or out.is_dir():
        raise InputError(f"{out}: name a file that ends in .onnx")
    config = read_segmenter_config(folder := model_folder(choice))
    if not isinstance(config, EndToEndConfig):
        raise InputError(
            f"{choice} needs steps that no graph holds, such as fitting the table: only a small "
            "msmformer or maskrcnn of release 0.9 or later can be exported"
        )
    model = onnx_model(folder, config).SerializeToString()
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, model)
