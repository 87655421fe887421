"""A folder of `NAME.png` in which a command replaces only the files that it wrote itself."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image, UnidentifiedImageError
from PIL.PngImagePlugin import PngInfo

from jostle.core.errors import InputError
from jostle.storage.commit import staged_in


class OwnImages:
    def __init__(self, folder: Path, command: str, names: Sequence[str]) -> None:
        """Refuses at once if any of the names is taken by another's file."""
        self._folder, self._command = folder, command
        for name in names:
            if (target := folder / f"{name}.png").exists() and not self._is_ours(target):
                raise InputError(f"{target}: already there, and not from `{command}`")

    def write(self, name: str, save: Callable[..., object]) -> None:
        """`save` takes a path, and Pillow's `pnginfo`."""
        mark = PngInfo()
        mark.add_text("Software", self._command)
        with staged_in(self._folder) as staging:
            save(partial := staging / f"{name}.png", pnginfo=mark)
            partial.replace(self._folder / partial.name)

    def _is_ours(self, path: Path) -> bool:
        try:
            with Image.open(path, formats=("PNG",)) as image:
                return image.info.get("Software") == self._command
        except UnidentifiedImageError:
            return False
