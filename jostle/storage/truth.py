"""True masks, for scoring only. The import check keeps labelling and fine-tuning from here."""

from jostle.core.arrays import Array
from jostle.storage.store import Store
from jostle.storage.zarr.arrays import read_images


def read_truth(store: Store, name: str) -> Array | None:
    """Read the (T, H, W) true ids, if the episode was simulated or imported with `label/`."""
    checksums = store.record(name).checksums.get("truth")
    if checksums is None:
        return None
    return read_images(store.episode_folder(name) / "truth", checksums)
