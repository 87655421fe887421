"""Arguments that several commands share, and the late imports that read them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from jostle.storage.store import Store
    from jostle.workflow.config import Config

StorePath = Annotated[Path, typer.Argument(metavar="STORE", help="The store's folder.")]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="A YAML file of settings.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as collector.pushes=5."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Frames = Annotated[Path, typer.Argument(help="A frames folder, or OSD, OCID or MSMFormer data.")]
SegmenterName = Annotated[
    str, typer.Option(help="depth, msmformer, maskrcnn, a model folder or a store.")
]
Episodes = Annotated[
    int | None, typer.Option(min=0, help="Stop when the store holds this many episodes.")
]
Hours = Annotated[float | None, typer.Option(min=0, help="Park and stop after this long.")]
AllowMotion = Annotated[
    bool, typer.Option("--allow-motion", help="Let a real arm move, without being asked.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Only plan from a live frame, and draw it. Nothing moves.")
]


def open_store(path: Path) -> Store:
    from jostle.storage.store import Store

    return Store(path)


def load_settings(file: Path | None, overrides: list[str] | None) -> Config:
    from jostle.workflow.config import load_config

    return load_config(file, overrides or ())
