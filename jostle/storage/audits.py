"""The results of `jostle audit`. Each is kept, and the newest is the one that counts."""

from pathlib import Path

from jostle.storage.records import AuditRecord
from jostle.storage.store import Store, skipping_damage
from jostle.storage.zarr import groups


def audits_folder(store: Store) -> Path:
    return store.path / "audits"


def audits(store: Store) -> list[AuditRecord]:
    """Read every audit, oldest first."""
    return [groups.read_record(audits_folder(store) / n, AuditRecord) for n in _numbered(store)]


def newest_audit(store: Store) -> AuditRecord | None:
    """Find the newest audit that is intact."""
    for name in reversed(_numbered(store)):
        with skipping_damage():
            return groups.read_record(audits_folder(store) / name, AuditRecord)
    return None


def add_audit(store: Store, record: AuditRecord) -> None:
    with store.staged() as folder, store.lock("audits"):
        groups.write_record(folder, record)
        number = max(map(int, _numbered(store)), default=0) + 1
        store.ledger.publish(folder, audits_folder(store) / f"{number:06d}")


def _numbered(store: Store) -> list[str]:
    return sorted(filter(str.isdecimal, groups.children(audits_folder(store))))
