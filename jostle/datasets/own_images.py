"""A folder of `NAME.png` in which a command replaces only the files that it wrote itself."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from jostle.core.errors import InputError
from jostle.storage.commit import staged_in


def mark_of(command: str) -> PngInfo:
    """Make a `pnginfo` for Pillow that says in the file that this command wrote it."""
    mark = PngInfo()
    mark.add_text("Software", command)
    return mark


def writer_of(path: Path) -> str:
    """Give the program that a PNG file names as its writer, if it can be read and names one."""
    try:
        with Image.open(path, formats=("PNG",)) as image:
            return str(image.info.get("Software", ""))
    except OSError, SyntaxError, ValueError, Image.DecompressionBombError:
        return ""


class OwnImages:
    def __init__(self, folder: Path, command: str, names: Sequence[str]) -> None:
        """Refuse at once if any of the names is taken by another's file."""
        self._folder, self._command = folder, command
        for name in names:
            if (target := folder / f"{name}.png").exists() and writer_of(target) != command:
                raise InputError(f"{target}: already there, and not from `{command}`")

    def write(self, name: str, save: Callable[..., object]) -> None:
        """Write `NAME.png` whole with `save`, which takes a path and Pillow's `pnginfo`."""
        with staged_in(self._folder) as staging:
            save(partial := staging / f"{name}.png", pnginfo=mark_of(self._command))
            partial.replace(self._folder / partial.name)
