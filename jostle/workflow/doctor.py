"""`jostle doctor`: is this machine, with its cell, ready for a night?"""

import importlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jostle.core.errors import InputError, JostleError
from jostle.storage.disk_space import fullest_disk
from jostle.storage.store import Store
from jostle.storage.zarr import groups
from jostle.workflow.config import Config

_SYSTEM = "apt-get install libgl1 libgomp1 libx11-6 libudev1 libusb-1.0-0"
_REBUILD_PYBULLET = (
    "pip install setuptools && "
    "pip install --force-reinstall --no-deps --no-cache-dir --no-build-isolation pybullet"
)
_GB_AN_HOUR = {"simulated": 3.3, "real": 0.6}
"""A cell writes this much. A 640x480 frame and its labels take 0.9 MB; the simulator makes one a
second at most, and a real arm one in six."""
_GB_OF_MODELS = 1.0


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    text: str
    """The text says what was found and, if that is not in order, how to mend it."""


def examine(config: Config, store: Path, hours: float) -> Iterator[Finding]:
    """Run every check, whichever fails. Nothing moves, or is written."""
    checks: dict[str, Callable[[], str]] = {
        "libraries": _libraries,
        "simulator": _simulator,
        "weights": partial(_weights, config, store),
        "gpu": partial(_gpu, config),
        "disk": partial(_disk, config, store, hours),
    }
    for name in ("camera", "arm", "calibration", "reach"):
        checks[name] = partial(_of_cell, name, config)
    failed: set[str] = set()
    for name, check in checks.items():
        try:
            if name == "calibration" and (first := sorted(failed & {"camera", "arm"})):
                _of_cell("saved_calibration", config)
                devices = " and the ".join(first)
                raise InputError(f"not checked against the table: mend the {devices}")
            yield Finding(name, True, check())
        except (JostleError, OSError, ImportError) as error:
            failed.add(name)
            yield Finding(name, False, " ".join(str(error).split()))


def _of_cell(name: str, config: Config) -> str:
    from jostle.collector.cell import checks

    return str(getattr(checks, name)(config.collector))


def _libraries() -> str:
    versions = []
    for name in ("torch", "torchvision", "cv2", "open3d", "ray", "zarr"):
        try:
            versions.append(f"{name} {importlib.import_module(name).__version__}")
        except (ImportError, OSError, RuntimeError) as error:
            mend = _SYSTEM if ".so" in str(error) else "make install"
            raise InputError(f"{name} does not load ({error}): run `{mend}`") from error
    return ", ".join(versions)


def _simulator() -> str:
    import pybullet

    if not pybullet.isNumpyEnabled():
        raise InputError(
            "PyBullet was compiled without NumPy, and renders 1.7 times slower: "
            f"run `{_REBUILD_PYBULLET}`"
        )
    return "PyBullet is compiled with NumPy"


def _weights(config: Config, store: Path) -> str:
    from jostle.grasping.planner import GraspPlanner
    from jostle.labeling.loading import check_parts
    from jostle.storage.models.loading import load_segmenter

    is_store = groups.is_group(store)
    try:
        load_segmenter(store if is_store else "msmformer")
        GraspPlanner.load(config.collector.grasping)
        check_parts(config.labeling)
    except JostleError as error:
        mend = "install Jostle again, or undo the setting or the `jostle use` that names it"
        raise InputError(f"{error}; {mend}") from error
    name = Store(store).models.current().name if is_store else "the starter"
    return f"{name}, the shape network and the labeller's parts load"


def _gpu(config: Config) -> str:
    import torch

    from jostle.models.gpus import gpu_faults

    faults = dict(enumerate(gpu_faults()))
    dead = "".join(f"; GPU {at} does not start ({fault})" for at, fault in faults.items() if fault)
    if names := [torch.cuda.get_device_name(at) for at, fault in faults.items() if not fault]:
        return ", ".join(names) + dead
    if config.finetune.device == "gpu":
        raise InputError(
            f"finetune.device is gpu, and none works on this host{dead}: install NVIDIA's newest "
            "driver, or set it to auto, which also uses another node's"
        )
    return f"none that works on this host{dead}; fine-tuning will use its cores, or another node's"


def _disk(config: Config, store: Path, hours: float) -> str:
    folder = next(path for path in (store.absolute(), *store.absolute().parents) if path.is_dir())
    camera = config.collector.camera
    pixels = getattr(camera, "width", 640) * getattr(camera, "height", 480) / (640 * 480)
    rate = _GB_AN_HOUR["real" if camera else "simulated"] * config.run.cells * pixels
    needed = hours * rate + _GB_OF_MODELS + config.run.keep_free_gb
    free, folder = fullest_disk(folder)
    found = f"{free:.1f} GB free at {folder}, and {hours:g} hours need up to {needed:.1f}"
    if free < needed:
        raise InputError(f"{found}: free some, or put the store on another disk")
    return found
