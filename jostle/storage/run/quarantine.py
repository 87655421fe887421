"""Episodes that the labeller keeps failing on. A run passes over them; `jostle label` does not."""

from jostle.storage.commit import write_whole
from jostle.storage.store import Store


def quarantine(store: Store, name: str, reason: str) -> None:
    (folder := store.work / "set-aside").mkdir(exist_ok=True)
    write_whole(folder / name, reason)


def quarantined_episodes(store: Store) -> dict[str, str]:
    """Map the quarantined episodes that are still there and unlabelled to their reasons."""
    return {
        file.name: file.read_text(encoding="utf-8")
        for file in sorted(store.work.glob("set-aside/[!.]*"))
        if store.episode_folder(file.name).is_dir() and not store.label_versions(file.name)
    }
