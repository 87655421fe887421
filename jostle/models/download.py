"""Fetch published weights once, into the cache of `torch.hub` (moved by `TORCH_HOME`)."""

import pickle
import socket
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from jostle.core.errors import InputError

PATIENCE_S = 30.0
"""A server may stay silent for this long."""
UNREADABLE = (pickle.UnpicklingError, struct.error, RuntimeError, EOFError, LookupError, ValueError)
"""`torch.load` raises these on a file that is cut short, or holds more than tensors."""


def cached_path(url: str) -> Path:
    return Path(torch.hub.get_dir(), "checkpoints", url.rsplit("/", 1)[-1])


@contextmanager
def downloading(url: str) -> Iterator[None]:
    """Wrap a download by `torch.hub`, which has no time limit and writes to standard output."""
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(PATIENCE_S)
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (OSError, HTTPException, RuntimeError) as error:
        cause = " ".join(str(getattr(error, "reason", error)).split())
        raise InputError(
            f"cannot download {url}: {cause}; try again, or put the file at {cached_path(url)}"
        ) from error
    finally:
        socket.setdefaulttimeout(before)


def published_weights(published: Any, name: str) -> dict[str, torch.Tensor]:
    """Load one of torchvision's sets of weights, downloaded on first use and checked by hash."""
    path = cached_path(published.url)
    try:
        with downloading(published.url):
            weights = published.get_state_dict(
                map_location="cpu", progress=False, check_hash=True, weights_only=True
            )
    except (InputError, *UNREADABLE) as error:
        if isinstance(error, InputError) and not path.exists():
            raise
        remedy = f"delete it to download {name}'s weights again"
        raise InputError(f"{path}: damaged; {remedy}") from error
    return weights if isinstance(weights, dict) else {}


def load_cached[Loaded](url: str, load: Callable[[Path], Loaded]) -> Loaded:
    """Load a file with no published hash. It enters the cache only once `load` has accepted it."""
    path = cached_path(url)
    if path.exists():
        return load(path)
    with downloading(url):
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(suffix=".partial", dir=path.parent) as folder:
            fetched = Path(folder, path.name)
            print(f"Downloading {url} to {path}")
            torch.hub.download_url_to_file(url, str(fetched), progress=False)
            try:
                loaded = load(fetched)
            except InputError as error:
                raise OSError("what arrived is cut short, or is another file") from error
            fetched.replace(path)
    return loaded
